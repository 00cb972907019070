// What the CRD refuses, and what becomes of resources that were stored before it did. The tests upgrade a copy of
// the CRD under other names, since other test files are using the real one.
import { readPolicy } from '../../../controllers/zone-aware-update/domain/policy.ts';
import { ZoneAwareUpdates } from '../../../controllers/zone-aware-update/domain/resource.ts';
import { Crds } from '../../../domain/kubernetes.ts';
import { crdFor } from '../../../domain/resource.ts';
import { installCrds } from '../../../sandbox/sandbox.ts';
import { eventually } from '../../support/eventually.ts';
import { createNamespace, kube, unique } from '../../support/stack.ts';
import { driverOf } from './site.ts';

const Copies = {
  ...ZoneAwareUpdates,
  apiVersion: 'rollouts.example.com/v1',
  kind: 'RolloutCopy',
  plural: 'rolloutcopies',
  shortNames: undefined,
};

function driverOfCopy(key) {
  const driver = driverOf(key);
  driver.host.type = Copies;
  return driver;
}

/** The spec in upstream's CRD, and in the CRD of Pawl's first release. */
const OLD_SPEC = {
  type: 'object',
  properties: {
    statefulset: { type: 'string' },
    maxUnavailable: { 'x-kubernetes-int-or-string': true, anyOf: [{ type: 'integer' }, { type: 'string' }] },
    exponentialFactor: { type: 'string', default: '2.0' },
    pauseRolloutAlarm: { type: 'string' },
    ignoreAlarm: { type: 'boolean' },
    dryRun: { type: 'boolean' },
  },
};

const spec = (fields) => ({ statefulset: 'web', maxUnavailable: 3, ...fields });
const MALFORMED = [
  ['maxUnavailable', spec({ maxUnavailable: 'lots' })],
  ['maxUnavailable', spec({ maxUnavailable: '3' })],
  ['exponentialFactor', spec({ exponentialFactor: 'steep' })],
];
const BAD = [
  ...MALFORMED,
  ['maxUnavailable', spec({ maxUnavailable: -1 })],
  ['maxUnavailable', spec({ maxUnavailable: null })],
  ['statefulset', spec({ statefulset: '../secrets' })],
  ['statefulset', undefined],
];

describe('the CRD', () => {
  const stored = new Map();
  let namespace;
  const store = (spec) => kube.create(Copies, { metadata: { namespace, name: unique('web') }, spec });

  beforeAll(async () => {
    namespace = await createNamespace();
    const crd = crdFor(Copies, true);
    const old = JSON.parse(JSON.stringify(crd));
    old.spec.versions[0].schema.openAPIV3Schema.properties.spec = OLD_SPEC;
    await installCrds(kube, [old]);
    for (const [, spec] of BAD) stored.set(spec, (await eventually(() => store(spec))).metadata);
    await kube.patch(Crds, crd.metadata, { spec: crd.spec });
    await eventually(() => expect(store(spec({ maxUnavailable: 'lots' }))).rejects.toThrow(/should match/));
  });

  test.each(MALFORMED)('refuses a new resource with a malformed %s: %j', (field, spec) =>
    expect(store(spec)).rejects.toThrow(`spec.${field}`),
  );

  test.each(BAD)(
    'lets a resource that was stored with a bad %s be Stuck, annotated and deleted: %j',
    async (field, spec) => {
      const key = stored.get(spec);
      const driver = driverOfCopy(key);
      await driver.pass();
      expect((await kube.get(Copies, key)).status.conditions).toContainEqual(
        expect.objectContaining({
          type: 'Stalled',
          status: 'True',
          message: expect.stringMatching(`spec.${field} is .*: set it to`),
        }),
      );

      await kube.patch(Copies, key, { spec: { dryRun: true } });
      const metadata = { annotations: { note: 'kept' }, finalizers: ['example.com/other'] };
      await kube.patch(Copies, key, { metadata });
      await kube.delete(Copies, key);
      expect((await driver.pass()).cause).toBe('Deleting');
      await kube.patch(Copies, key, { metadata: { finalizers: null } });
      expect(await driver.pass()).toBe('gone');
    },
  );

  test.each([
    [{ exponentialFactor: null, pauseRolloutAlarm: null, ignoreAlarm: null, dryRun: null }, { factor: 2 }],
    [{ pauseRolloutAlarm: '', statefulset: 'a.b-c' }, { cap: { pods: 3 } }],
    [{ maxUnavailable: 2 ** 60 }, { cap: { pods: 2 ** 60 } }],
    [{ maxUnavailable: '007%' }, { cap: { percent: 7 } }],
    [{ maxUnavailable: '250%' }, { cap: { percent: 250 } }],
    ...['0', '0.0', '.0', '1', '2.', '+1.5', '15e-1', '.2E+1', '02'].map((exponentialFactor) => [
      { exponentialFactor },
      { factor: Number(exponentialFactor) },
    ]),
  ])('accepts %j', async (fields, policy) => {
    const resource = await store(spec(fields));
    expect(readPolicy(resource.spec)).toMatchObject(policy);
    expect((await driverOfCopy(resource.metadata).pass()).cause).toBe('StatefulSetNotFound');
  });
});
