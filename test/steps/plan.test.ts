// A plan works out the result of each write without the API server. Here the real one says whether it was right.
import { throughDoor } from '../../clients/door.ts';
import { Plan } from '../../clients/plan.ts';
import { fieldChanges } from '../../domain/field-changes.ts';
import {
  ConfigMaps,
  Deployments,
  resourceType,
  Roles,
  Secrets,
  ServiceAccounts,
  Services,
} from '../../domain/kubernetes.ts';
import { apiProxy } from '../support/proxies.ts';
import { connectKube, createNamespace, unique } from '../support/stack.ts';

const Policies = resourceType('networking.k8s.io/v1', 'NetworkPolicy', 'networkpolicies');
const api = await apiProxy();
const kube = await connectKube(api.kubeconfig);
const namespace = await createNamespace();
const writesSent = () => api.seen(/^(?!GET)/).length;

const NAME = { name: 'NAME', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } };
const app = (more = {}, pod = {}) => ({
  spec: {
    replicas: 0,
    selector: { matchLabels: { app: 'a' } },
    template: {
      metadata: { labels: { app: 'a' } },
      spec: {
        securityContext: {},
        nodeSelector: { disk: 'ssd', tier: 'db' },
        volumes: [{ name: 'conf', configMap: { name: 'conf' } }],
        containers: [
          {
            name: 'app',
            image: 'app:v1',
            args: ['-v'],
            env: [NAME],
            ports: [{ containerPort: 80 }],
            ...more,
          },
        ],
        ...pod,
      },
    },
  },
});
const rule = { apiGroups: [''], resources: ['pods'], verbs: ['get'] };
const ingress = { spec: { podSelector: {}, ingress: [{ ports: [{ port: 80 }] }] } };
const sidecar = {
  spec: {
    template: {
      spec: { containers: [{ name: 'proxy', image: 'proxy:v1' }, app().spec.template.spec.containers[0]] },
    },
  },
};

const peer = (more) => ({ spec: { podSelector: {}, ingress: [{ from: [{ podSelector: {}, ...more }] }] } });
const inits = (...names) => ({ initContainers: names.map((name) => ({ name, image: 'init:v1' })) });
const RESPELT = app(
  { resources: { limits: { cpu: '0.5', memory: '1024Mi' } }, workingDir: '' },
  { hostNetwork: false },
);

test.each([
  ['the same Deployment', Deployments, app(), app(), 0],
  ['a new image and argument', Deployments, app(), app({ image: 'app:v2', args: ['-v', '-q'] }), 2],
  ['a variable that is left out', Deployments, app(), app({ env: [{ name: 'B', value: '1' }] }), 2],
  [
    'a key of an atomic map that is left out',
    Deployments,
    app(),
    app({}, { nodeSelector: { disk: 'ssd' } }),
    1,
  ],
  ['a sidecar of someone else’s', Deployments, app(), app({ image: 'app:v2' }), 1, sidecar],
  [
    'a value that someone else changed',
    ConfigMaps,
    { data: { a: '1', b: '1' } },
    { data: { a: '1' } },
    2,
    { data: { a: '2', c: '3' } },
  ],
  ['all of its data left out', ConfigMaps, { data: { a: '1' } }, {}, 1, { data: { c: '3' } }],
  [
    'a field inside an atomic list that is left out',
    Roles,
    { rules: [{ ...rule, resourceNames: ['a'] }] },
    { rules: [rule] },
    1,
  ],
  ['defaults inside an atomic list', Policies, ingress, ingress, 0],
  [
    'defaults inside a keyed list',
    Services,
    { spec: { ports: [{ port: 80 }] } },
    { spec: { ports: [{ port: 80 }] } },
    0,
  ],
  ['an empty selector, which selects everything', Policies, peer({}), peer({ namespaceSelector: {} }), 1],
  ['another order', Deployments, app({}, inits('a', 'b')), app({}, inits('b', 'a')), 1],
  ['an empty text', ConfigMaps, { data: { a: '1' } }, { data: { a: '1', b: '' } }, 1],
  ['values that the server drops or respells', Deployments, RESPELT, RESPELT, 0],
  ['a Secret', Secrets, { data: { pin: 'MQ==' } }, { data: { pin: 'Mg==' } }, 1],
])('an apply: %s', async (_, type, first, second, expected, byOthers = undefined) => {
  const metadata = { namespace, name: unique('a'), labels: { app: 'a' } };
  await kube.apply(type, { metadata, ...first });
  if (byOthers) await kube.patch(type, metadata, byOthers);
  const [before, sent, plan] = [await kube.get(type, metadata), writesSent(), new Plan()];
  await plan.run('apply', () => kube.apply(type, { metadata, ...second }));
  expect(writesSent()).toBe(sent);

  // The Deployment controller adds an annotation whenever it gets to it.
  const comparable = (changes) => changes.filter(({ path }) => !path.includes('deployment.kubernetes.io'));
  const real = comparable(fieldChanges(type.kind, before, await kube.apply(type, { metadata, ...second })));
  expect(plan.writes.flatMap(({ fields }) => fields)).toEqual(real);
  expect(real).toHaveLength(expected);
});

test('reads in a plan see its writes, and nothing is sent', async () => {
  const [kept, doomed, added] = ['kept', 'doomed', 'added'].map((name) => ({
    namespace,
    name,
    labels: { set: 'reads' },
  }));
  await Promise.all([kept, doomed].map((metadata) => kube.create(ConfigMaps, { metadata })));
  const [sent, plan] = [writesSent(), new Plan()];
  const names = async (selection) =>
    (await kube.list(ConfigMaps, selection)).map(({ metadata }) => metadata.name).sort();
  await plan.run('change', async () => {
    await kube.create(ConfigMaps, { metadata: added, data: { a: '1' } });
    await expect(kube.create(ConfigMaps, { metadata: kept })).rejects.toMatchObject({ code: 409 });
    const { metadata } = await kube.get(ConfigMaps, doomed);
    await Promise.all([kube.delete(ConfigMaps, metadata), kube.delete(ConfigMaps, metadata)]);
    await kube.patch(ConfigMaps, kept, { metadata: { labels: { tier: 'gold' } } });

    expect([await kube.get(ConfigMaps, doomed), (await kube.get(ConfigMaps, added)).data]).toEqual([
      undefined,
      { a: '1' },
    ]);
    expect(await names({ namespace, labelSelector: 'set=reads' })).toEqual(['added', 'kept']);
    expect(
      await names({
        labelSelector: 'set in (reads,other),!tier',
        fieldSelector: `metadata.namespace=${namespace}`,
      }),
    ).toEqual(['added']);
    expect(
      await names({ namespace, labelSelector: 'tier,set!=other', fieldSelector: 'metadata.name=kept' }),
    ).toEqual(['kept']);
    expect(await names({ namespace: 'kube-node-lease', labelSelector: 'set=reads' })).toEqual([]);
  });
  expect(plan.writes.map(({ verb, object }) => `${verb} ${object}`)).toEqual(
    ['create added', 'delete doomed', 'update kept'].map((each) =>
      each.replace(' ', ` ConfigMap ${namespace}/`),
    ),
  );
  expect([writesSent(), await names({ namespace, labelSelector: 'set=reads' })]).toEqual([
    sent,
    ['doomed', 'kept'],
  ]);
});

test('a write whose result cannot be known is listed, fails, and is not made', async () => {
  const [sent, plan, made] = [writesSent(), new Plan(), []];
  const token = `/api/v1/namespaces/${namespace}/${ServiceAccounts.plural}/default/token`;
  await plan.run('outside', async () => {
    await expect(throughDoor('drop the database', async () => made.push('drop'))).rejects.toThrow(
      'a plan does not drop',
    );
  });
  await expect(plan.run('token', () => kube.postPath(token, {}))).rejects.toThrow('a plan does not post');
  expect([plan.unknown, plan.writes.length, made, writesSent()]).toEqual(['drop the database', 2, [], sent]);
});

test('inside a step, a plan comes before the step’s own door, and lists no clean-up after a write that it failed', async () => {
  const [sent, plan, made] = [writesSent(), new Plan(), []];
  const door = { permit: async () => undefined };
  const bound = kube.withSignal(new AbortController().signal, door);
  await plan.run('nested', async () => {
    const { metadata } = await bound.create(ConfigMaps, { metadata: { namespace, generateName: 'lock-' } });
    await throughDoor('make the bucket', async () => made.push('bucket'), { door }).catch(() =>
      bound.delete(ConfigMaps, metadata).catch(() => undefined),
    );
  });
  expect(plan.writes).toMatchObject([
    { verb: 'create', object: expect.stringMatching(/lock-\w{5}$/) },
    { verb: 'make' },
  ]);
  expect([made, writesSent()]).toEqual([[], sent]);
});
