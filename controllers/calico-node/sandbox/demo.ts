import { colors, Pods, type Pod } from 'pawl';
import type { Stage } from 'pawl/testing';
import { CRDS, DEFAULT, field } from '../domain/resource.ts';
import { CNI_LABEL } from './cni.ts';

const NODE = 'us-east-1a-1';

export async function calicoScene(stage: Stage): Promise<void> {
  const { kube } = stage.sandbox;
  const configuration = { name: DEFAULT };
  const handles = async (): Promise<number> => (await kube.list(CRDS.handle)).length;
  const setGrace = (leakGracePeriod: string): Promise<unknown> =>
    kube.patch(CRDS.configuration, configuration, { spec: { controllers: { node: { leakGracePeriod } } } });
  async function startPod(name: string, cni: string): Promise<Pod> {
    const metadata = { namespace: 'default', name, labels: { [CNI_LABEL]: cni } };
    const pod = { metadata, spec: { nodeName: NODE, containers: [{ name, image: 'app:v1' }] } };
    const created = await kube.create(Pods, pod);
    await stage.until(`an address for ${name}`, async () => {
      const address = field((await kube.get(Pods, metadata))?.status, 'podIP');
      if (typeof address === 'string') stage.say(`  Pod ${name} has ${address}.`);
      return address !== undefined;
    });
    return created;
  }

  stage.say(colors.bold('An address that Calico’s CNI forgot to give back'));
  stage.say('The CNI is simulated. Its blocks and handles are real objects.');
  await startPod('steady', 'tidy');
  const doomed = await startPod('doomed', 'leak');
  await stage.until(
    'Calico’s configuration',
    async () => !!(await kube.get(CRDS.configuration, configuration))?.status,
  );

  stage.say(
    'Deleting pod doomed. The watcher would give the CNI 30 s to free its address; we ask for a look now.',
  );
  await kube.delete(Pods, doomed.metadata, 0);
  await stage.command(`reconcile caliconode/${NODE} --wait`);
  await stage.command(`describe caliconode/${NODE}`);
  stage.say('Cutting leakGracePeriod to 2s.');
  await setGrace('2s');
  await stage.until('the address to be released', async () => (await handles()) === 1);
  stage.say('  The address is released, and its handle deleted. Pod steady keeps its own.');
  await setGrace('15m');
}
