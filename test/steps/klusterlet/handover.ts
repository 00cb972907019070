// Changes of namespace and mode, for agents that have joined a hub.
import { ClusterRoleBindings, Deployments, resourceType, Secrets } from '../../../domain/kubernetes.ts';
import { identity } from '../../support/certificates.ts';
import { eventually } from '../../support/eventually.ts';
import {
  BOOTSTRAP,
  credentials,
  edge,
  HUB,
  hubConfig,
  isActive,
  kube,
  server,
  SINGLETON,
  source,
} from './site.ts';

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

/** The hub Secret with the subject that a real agent asks for. This hub signs nothing, so it accepts a token instead. */
function issuedTo(agent: string) {
  const { cert, key } = identity(`system:open-cluster-management:c1:${agent}`);
  return {
    kubeconfig: hubConfig({ token: server.admin.token }),
    'tls.crt': cert,
    'tls.key': key,
    'cluster-name': 'c1',
    'agent-name': agent,
  };
}

describe('joined agents', () => {
  test('take their credentials to a new namespace, and serve until it works', async () => {
    const k = await edge().install();
    await Promise.all([
      k.putSecret(BOOTSTRAP, credentials('newcomer')),
      k.putSecret(source.name, { mine: 'yes' }),
    ]);
    await k.join();
    const secrets = () =>
      Promise.all(
        [HUB, BOOTSTRAP, source.name].map(async (name) => (await kube.get(Secrets, k.key(name)))?.data),
      );
    const [old, before] = [k.namespace, await secrets()];

    await k.edit({ namespace: (k.namespace = `${old}-2`) });
    const { Ready } = await k.has({ Available: 'False NoAvailablePods', Ready: 'False WaitingForAgents' });
    expect([await secrets(), await isActive(old)]).toEqual([before, true]);
    expect(Ready.message).toContain(`${old}/${k.name}-registration-agent`);
    expect(await may(old, `${k.name}-registration-sa`, 'list', 'nodes')).toBe(true);

    await k.startPods();
    await k.has({ Ready: 'True Connected' });
    expect([await secrets(), await isActive(old)]).toEqual([before, false]);
    const name = `open-cluster-management:${k.name}-work:execution-admin`;
    expect((await kube.get(ClusterRoleBindings, { name })).subjects).toMatchObject([
      { namespace: k.namespace },
    ]);
  });

  test('serve, and cannot overwrite the Secret, until the hub approves a Singleton', async () => {
    const k = await edge().install();
    await k.putSecret(BOOTSTRAP, credentials('newcomer'));
    await k.join(issuedTo('x7k2p'));

    await k.edit(SINGLETON);
    await k.pass();
    await k.startPods();
    const { Ready } = await k.has({
      Available: 'True KlusterletAvailable',
      HubConnectionDegraded: 'True BootstrapSecretFunctional,HubKubeConfigUnauthorized',
      Ready: 'False WaitingForHub',
    });
    expect(Ready.message).toMatch(/approve.*x7k2p/);
    const agents = async () => (await kube.list(Deployments, { namespace: k.namespace })).length;
    const oldMay = (...action) => may(k.namespace, `${k.name}-registration-sa`, ...action);
    // The authorizer reads roles from a cache.
    await eventually(async () =>
      expect([
        await agents(),
        await oldMay('list', 'nodes'),
        await oldMay('update', 'leases', 'coordination.k8s.io'),
        await oldMay('watch', 'secrets'),
        await oldMay('update', 'secrets'),
      ]).toEqual([3, true, true, true, false]),
    );

    await k.putSecret(HUB, issuedTo((await k.get()).metadata.uid));
    await k.has({ Ready: 'True Connected' });
    expect([await agents(), Object.keys(await k.objects()).length]).toEqual([1, 21]);

    // A registration agent takes its name from the Secret, so the way back needs no approval.
    await k.edit({ deployOption: { mode: 'Default' } });
    await k.connects();
    expect(await agents()).toBe(2);
  });
});
