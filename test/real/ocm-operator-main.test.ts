// Needs: ocm-registration, ocm-work, ocm-registration-operator, ocm-registration-operator-main, ocm-hub-crds, ocm-klusterlet-main
// Pawl beside the operator from upstream's main branch, which has network policies and TLS flags. Both sync labels,
// and leave out the add-on namespace.
import { NetworkPolicies } from '../../controllers/klusterlet/domain/policies.ts';
import {
  MANAGED_KUBECONFIG,
  PULL_SECRET,
  TLS_PROFILE,
} from '../../controllers/klusterlet/domain/resource.ts';
import { ConfigMaps, Secrets } from '../../domain/kubernetes.ts';
import {
  ADDONS,
  CREATED_BY,
  Edge,
  gatesOn,
  HOSTED,
  HUB,
  isActive,
  SINGLETON,
} from '../support/klusterlet.ts';
import { createNamespace, kube, workspace } from '../support/stack.ts';
import { IMAGES, working } from './ocm/cases.ts';
import { managed, managedKubeconfig } from './ocm/managed.ts';
import { installOperator, OPERATOR, scaleOperator } from './ocm/operator.ts';
import { AGGREGATE_ROLE, renderedFor, rolloutsOf } from './ocm/rendered.ts';
import { HEALTHY, images, installation, reaches, soon, stage, startPawl } from './ocm/site.ts';
import { imageOf } from './support/container.ts';
import { real } from './support/programs.ts';

const program = { '/registration-operator': real('ocm-registration-operator-main') };
images['quay.io/open-cluster-management/registration-operator'] = imageOf(workspace, program, {
  user: '10001',
});

const labels = { team: 'a', number: '1', app: 'mine', 'open-cluster-management.io/reserved': 'x' };
const each = (list, body) => Promise.all(list.map(body));
const addons = () => each([kube, managed], (client) => isActive(ADDONS, client));

const installAll = () =>
  each([{}, SINGLETON, HOSTED], async (mode) => {
    const k = new Edge(installation);
    if (mode === HOSTED) k.namespace = k.name;
    await createNamespace(k.namespace);
    await k.putSecret(HUB, working);
    if (mode === HOSTED) await k.putSecret(MANAGED_KUBECONFIG, { kubeconfig: managedKubeconfig() });
    await k.create({ ...IMAGES, ...mode, registrationConfiguration: gatesOn('NetworkPolicies') }, { labels });
    await reaches(k, HEALTHY);
    return k;
  });

async function policiesOf({ namespace }) {
  const policies = await kube.list(NetworkPolicies, { namespace });
  return policies.map(({ metadata, spec }) => ({ name: metadata.name, labels: metadata.labels, spec }));
}

let theirs = [];

stage('upstream’s operator installs a Klusterlet in three modes', async () => {
  await installOperator('ocm-klusterlet-main', ['--enable-sync-labels', '--disable-default-addon-namespace']);
  const { namespace } = OPERATOR;
  await kube.create(Secrets, { metadata: { namespace, name: PULL_SECRET }, stringData: { auth: 'x' } });
  const cipherSuites = 'TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256, unknown,TLS_RSA_WITH_3DES_EDE_CBC_SHA';
  const data = { minTLSVersion: 'TLSv1.2', cipherSuites };
  await kube.create(ConfigMaps, { metadata: { namespace, name: TLS_PROFILE }, data });
  theirs = await installAll();
  await each(theirs, async (k) => {
    // The work agent is scaled up last, and the status follows that.
    await soon(async () => expect((await k.get()).status.relatedResources).toBeDefined());
    Object.assign(k, { rendered: await renderedFor(k, managed), policies: await policiesOf(k) });
  });
  expect(await addons()).toEqual([false, false]);
});

stage('Pawl takes over, and restarts no agent', async () => {
  await scaleOperator(0);
  const before = await each(theirs, rolloutsOf);
  await startPawl([
    '--selector=',
    '--klusterlet-sync-labels=true',
    '--klusterlet-addon-namespace=false',
    '--klusterlet-agent-tls-profile=true',
  ]);
  await each(theirs, (k) => reaches(k, { ...HEALTHY, Ready: 'True Connected' }));
  expect(await each(theirs, rolloutsOf)).toEqual(before);
});

stage('Pawl renders the same objects, and labels the policies', async () => {
  for (const [index, k] of (await installAll()).entries()) {
    const { rendered, policies } = theirs[index];
    expect(JSON.stringify(rendered.objects)).toMatch(/"team":"a".*--tls-cipher-suites=/);
    expect(await renderedFor(k, managed)).toEqual({
      ...rendered,
      related: [...rendered.related, AGGREGATE_ROLE].sort(),
    });
    expect(policies.map((policy) => policy.labels)).toEqual(Array(4).fill(undefined));
    const own = { team: 'a', number: '1', [CREATED_BY]: k.name };
    expect(await policiesOf(k)).toEqual(policies.map((policy) => ({ ...policy, labels: own })));
  }
  expect(await addons()).toEqual([false, false]);
});

stage('Pawl deletes what upstream’s operator has installed', () =>
  each(theirs, async (k) => {
    await k.remove();
    const active = [await isActive(k.namespace), await isActive(k.managedNamespace, managed)];
    expect([await k.objects(), await k.objects(managed), active]).toEqual([{}, {}, [false, false]]);
  }),
);
