// Each feature flag's default.
import {
  frozenWarnings,
  gatesSchema,
  isOn,
  missingAnnotations,
  wantsAttributesClass,
} from '../../controllers/cluster/domain/features.ts';
import { TidbClusters } from '../../controllers/cluster/domain/kinds.ts';
import { storesField } from '../../controllers/cluster/domain/operator.ts';
import { operatorOf } from '../../controllers/cluster/domain/operators.ts';
import { clusterOf, flag, on } from '../support/cluster-objects.ts';

const ID = 'cloud.pawl.dev/id';
const AUDIT = 'cloud.pawl.dev/audit-sidecar-tag';
const ALWAYS = ['expose-replayer-path', 'expose-oom-path', 'dedicated-sg', 'spread-replicas'];
const ON_GKE = ['graceful-shutdown', 'remove-neg-annotation'];
const EVERY_GATE = [
  'EnableGracefulShutdownForExisting',
  'RemoveNEGAnnotationForExisting',
  'SetPriorityClass',
  'UseTiDBOperatorV2',
  'UseVolumeAttributesClass',
].map((gate) => `${gate}=all`);

describe('defaults', () => {
  const added = (provider, phase, gates = [], { annotations, ...rest } = {}, auditTag = undefined) => {
    const cluster = clusterOf({
      status: { phase },
      annotations: { [ID]: '666ff6cc', ...annotations },
      ...rest,
    });
    return missingAnnotations(cluster, provider, { gates, auditTag });
  };

  test.each([
    ['eks', undefined, [], [...ALWAYS, 'mount-options']],
    ['kubernetes', 'Pending', [], ALWAYS],
    ['gke', 'Pending', [], [...ALWAYS, ...ON_GKE]],
    [
      'eks',
      'Pending',
      EVERY_GATE,
      [...ALWAYS, 'mount-options', 'priority-class', 'operator-v2', 'disable-v2-pd-readiness-probe'],
    ],
    ['gke', 'Creating', EVERY_GATE, []],
    ['gke', 'Running', [], []],
    ['gke', 'Running', ['EnableGracefulShutdownForExisting=all'], ['graceful-shutdown']],
    ['gke', 'Running', ['RemoveNEGAnnotationForExisting=all'], ['remove-neg-annotation']],
    ['eks', 'Running', EVERY_GATE, []],
    ['gke', 'Modifying', EVERY_GATE, []],
  ])('on %s in phase %s with gates %j turn on %j', (provider, phase, gates, flags) => {
    expect(added(provider, phase, gates)).toEqual(on(...flags));
  });

  test('give a load balancer TLS and traffic across zones, but only a new one', () => {
    const spec = { service: { type: 'Public' } };
    expect(added('eks', 'Pending', [], { spec })).toMatchObject(on('sql-tls', 'cross-zone'));
    expect(['Creating', 'Running'].map((phase) => added('eks', phase, [], { spec }))).toEqual([{}, {}]);
  });

  test('never replace an annotation that is there, whatever it says', () => {
    const annotations = { [flag('graceful-shutdown')]: 'false', [flag('operator-v2')]: '', [AUDIT]: '' };
    expect(added('gke', 'Pending', ['UseTiDBOperatorV2=all'], { annotations }, 'v1')).toEqual(
      on(...ALWAYS, 'remove-neg-annotation', 'disable-v2-pd-readiness-probe'),
    );
  });

  test('give the audit tag to new Clusters only', () => {
    expect([
      added('eks', 'Pending', [], {}, 'v1')[AUDIT],
      added('eks', 'Running', [], {}, 'v1')[AUDIT],
    ]).toEqual(['v1', undefined]);
  });

  test('copy the old encryption annotations unchanged, in any phase', () => {
    const annotations = {
      'cloud.pawl.dev/kms-enabled': 'TRUE',
      'cloud.pawl.dev/cmek-enabled': 'true',
      [flag('cmek')]: 'false',
    };
    expect(added('eks', 'Modifying', [], { annotations })).toEqual({ [flag('at-rest-encryption')]: 'TRUE' });
  });

  test('are not added again to a Cluster that was restored without its status', () => {
    expect(added('gke', undefined, EVERY_GATE, { finalizers: ['cloud.pawl.dev/cluster'] })).toEqual({});
  });

  test('are not added while deleting', () => {
    expect(added('gke', 'Pending', EVERY_GATE, { deletionTimestamp: 'now' })).toEqual({});
  });

  test.each([
    [{ 'cloud.pawl.dev/tenant': '42' }, true],
    [{ 'cloud.pawl.dev/project': '7' }, true],
    [{ 'cloud.pawl.dev/tenant': '7', 'cloud.pawl.dev/project': '42' }, false],
    [{}, false],
  ])('follow a gate for tenant 42 and project 7: %j', (labels, open) => {
    const gates = gatesSchema.parse('SetPriorityClass=tenant:42, SetPriorityClass=project:7');
    expect(flag('priority-class') in added('eks', 'Pending', gates, { labels })).toBe(open);
  });

  test.each(['SetPriorityClas=all', 'SetPriorityClass', 'SetPriorityClass=tenant:'])(
    'the gate rule %s is refused',
    (rule) => {
      expect(gatesSchema.safeParse(rule).error.issues[0].message).toContain('GATE=tenant:ID');
    },
  );

  test.each([
    ['eks', 'Creating', EVERY_GATE, undefined, true],
    ['eks', 'Creating', [], undefined, false],
    ['eks', 'Running', EVERY_GATE, undefined, false],
    ['gke', 'Running', [], 'hyperdisk-balanced', true],
    ['gke', 'Running', [], 'pd-ssd', false],
    ['gke', 'Modifying', EVERY_GATE, 'hyperdisk-balanced', false],
    ['kubernetes', 'Creating', EVERY_GATE, undefined, false],
  ])('for attributes classes on %s in phase %s: %#', (provider, phase, gates, disk, wanted) => {
    expect(wantsAttributesClass(clusterOf({ status: { phase } }), provider, disk, gates)).toBe(wanted);
  });

  test('for attributes classes need the field in the operator’s CRD', () => {
    const crd = (tikv) => ({
      spec: {
        versions: [
          {
            name: 'v1alpha1',
            schema: { openAPIV3Schema: { properties: { spec: { properties: { tikv } } } } },
          },
        ],
      },
    });
    const { path } = operatorOf(clusterOf()).attributesField;
    expect(storesField(crd({ properties: { volumeAttributesClassName: {} } }), TidbClusters, path)).toBe(
      true,
    );
    expect(storesField(crd({ properties: { replicas: {} } }), TidbClusters, path)).toBe(false);
  });
});

test('a flag is on only when it is exactly "true", and a frozen one stays as it was', () => {
  const annotations = { [flag('priority-class')]: 'True', ...on('cmek') };
  const cluster = clusterOf({
    annotations,
    status: { frozenFeatures: { cmek: false, 'operator-v2': true } },
  });
  expect(['priority-class', 'cmek', 'operator-v2'].map((each) => isOn(cluster, each))).toEqual([
    false,
    false,
    true,
  ]);
  expect(frozenWarnings(cluster).map(({ message }) => /\/(\S+)/.exec(message)[1])).toEqual([
    'cmek',
    'operator-v2',
  ]);
});
