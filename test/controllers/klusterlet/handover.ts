// Changes of namespace and mode, for agents that have joined a hub.
import selfsigned from 'selfsigned';
import { ClusterRoleBindings, Deployments, resourceType, Secrets } from '../../../domain/kubernetes.ts';
import { eventually } from '../../support/eventually.ts';
import { isActive } from '../../support/klusterlet.ts';
import { kube } from '../../support/stack.ts';
import { BOOTSTRAP, credentials, edge, HUB, hub, hubConfig, SINGLETON, source } from './site.ts';

const Reviews = resourceType(
  'authorization.k8s.io/v1',
  'SubjectAccessReview',
  'subjectaccessreviews',
  'Cluster',
);

async function may(namespace: string, account: string, verb: string, resource: string, group = '') {
  const { status } = await kube.create(Reviews, {
    metadata: {},
    spec: {
      user: `system:serviceaccount:${namespace}:${account}`,
      resourceAttributes: { namespace, verb, resource, group },
    },
  });
  return status.allowed;
}

/** The hub Secret with the subject that a real agent asks for. This hub signs nothing, so a token gets it in. */
function issuedTo(agent: string) {
  const subject = [{ name: 'commonName', value: `system:open-cluster-management:c1:${agent}` }];
  const { cert, private: key } = selfsigned.generate(subject, { keySize: 2048, algorithm: 'sha256' });
  return {
    kubeconfig: hubConfig({ token: hub.admin.token }),
    'tls.crt': cert,
    'tls.key': key,
    'cluster-name': 'c1',
    'agent-name': agent,
  };
}

describe('joined agents', () => {
  test.concurrent('take their credentials to a new namespace, and serve until it works', async () => {
    const k = await edge().install();
    await Promise.all([
      k.putSecret(HUB, credentials('agent')),
      k.putSecret(BOOTSTRAP, credentials('newcomer')),
      k.putSecret(source.name, { mine: 'yes' }),
    ]);
    await k.has({ Ready: 'True Connected' });
    const secrets = () =>
      Promise.all(
        [HUB, BOOTSTRAP, source.name].map(async (name) => (await kube.get(Secrets, k.key(name)))?.data),
      );
    const [old, before] = [k.namespace, await secrets()];

    await k.edit({ namespace: (k.namespace = `${old}-2`), nodePlacement: { nodeSelector: { no: 'node' } } });
    await k.has({ Available: 'False NoAvailablePods' });
    await k.workflow.idle();
    expect([await secrets(), await isActive(old)]).toEqual([before, true]);
    await k.has({ Ready: 'False WaitingForAgents' });
    expect((await k.workflow.idle()).reason).toContain(`${old}/${k.name}-registration-agent`);
    expect(await may(old, `${k.name}-registration-sa`, 'list', 'nodes')).toBe(true);

    await k.edit({ nodePlacement: null });
    await k.has({ Ready: 'True Connected' });
    expect([await secrets(), await isActive(old)]).toEqual([before, false]);
    const name = `open-cluster-management:${k.name}-work:execution-admin`;
    expect((await kube.get(ClusterRoleBindings, { name })).subjects).toMatchObject([
      { namespace: k.namespace },
    ]);
  });

  test.concurrent('serve, and cannot overwrite the Secret, until the hub approves a Singleton', async () => {
    const k = await edge().install();
    await Promise.all([k.putSecret(HUB, issuedTo('x7k2p')), k.putSecret(BOOTSTRAP, credentials('newcomer'))]);
    await k.has({ Ready: 'True Connected' });

    await k.edit(SINGLETON);
    const { Ready } = await k.has({
      Available: 'True KlusterletAvailable',
      HubConnectionDegraded: 'True BootstrapSecretFunctional,HubKubeConfigUnauthorized',
      Ready: 'False WaitingForHub',
    });
    expect(Ready.message).toMatch(/approve.*x7k2p/);
    const agents = async () => (await kube.list(Deployments, { namespace: k.namespace })).length;
    const oldMay = (...action) => may(k.namespace, `${k.name}-registration-sa`, ...action);
    expect([
      await agents(),
      await oldMay('list', 'nodes'),
      await oldMay('update', 'leases', 'coordination.k8s.io'),
      await oldMay('watch', 'secrets'),
      await oldMay('update', 'secrets'),
    ]).toEqual([3, true, true, true, false]);

    await k.putSecret(HUB, issuedTo((await k.get()).metadata.uid));
    await k.has({ Ready: 'True Connected' });
    expect([await agents(), Object.keys(await k.objects()).length]).toEqual([1, 21]);

    // A registration agent takes its name from the Secret, so the way back needs no approval.
    await k.edit({ deployOption: { mode: 'Default' } });
    await k.has({ Ready: 'True Connected' });
    await eventually(async () => expect(await agents()).toBe(2));
  });
});
