// Each feature flag's effect on what is applied.
import { parse } from 'smol-toml';
import { sizeOf } from '../../controllers/cluster/domain/holds.ts';
import { attributesClasses } from '../../controllers/cluster/domain/kinds.ts';
import { operatorOf } from '../../controllers/cluster/domain/operators.ts';
import { needsSecurityGroup, serviceOf } from '../../controllers/cluster/domain/service.ts';
import {
  attributesClassesOf,
  ignoredWarnings,
  keySource,
  storageClassOf,
} from '../../controllers/cluster/domain/storage.ts';
import { blueprintOf, on } from '../support/cluster-objects.ts';

const AUDIT = 'cloud.pawl.dev/audit-sidecar-tag';

describe.each(['v1', 'v2'])('with operator %s', (version) => {
  /** What the operator is told, in one shape for both. */
  function rendered(annotations, parts = {}, live = {}) {
    const blueprint = blueprintOf('eks', {
      annotations: { ...annotations, ...(version === 'v2' && on('operator-v2')) },
      ...parts,
    });
    const [root, ...groups] = operatorOf(blueprint.cluster)
      .render(blueprint, sizeOf(blueprint.cluster.spec), live)
      .map(({ content }) => content.spec);
    const [pd, tikv, tidb] = ['pd', 'tikv', 'tidb'].map((name, index) => {
      if (version === 'v1') {
        const { additionalVolumeMounts: mounts, additionalContainers: sidecars, ...rest } = root[name];
        return { ...rest, mounts, sidecars };
      }
      const { overlay, volumes, ...own } = groups[index].template.spec;
      const [main, ...sidecars] = overlay.pod.spec.containers;
      return {
        ...own,
        ...volumes?.[0],
        ...overlay.pod.metadata,
        ...overlay.pod.spec,
        mounts: main.volumeMounts,
        sidecars,
      };
    });
    return { pd, tikv, tidb, gates: root.featureGates?.map(({ name }) => name) };
  }
  const paths = ({ mounts }) => mounts.map(({ mountPath }) => mountPath);

  test('no flag means no extras', () => {
    const { tidb, gates } = rendered({}, { revision: { auditImage: 'audit' } });
    expect(tidb).toMatchObject({ mounts: [], sidecars: [], config: '', priorityClassName: undefined });
    expect(gates).toEqual(version === 'v2' ? ['FeatureModification'] : undefined);
  });

  test('the exposed paths lie beside the log, and are shared with the audit sidecar', () => {
    const revision = { auditImage: 'audit', config: { tidb: 'log.file.filename = "/logs/tidb.log"' } };
    const { tidb } = rendered(
      { ...on('expose-replayer-path', 'expose-oom-path'), [AUDIT]: 'v3' },
      { revision },
    );
    expect(paths(tidb)).toEqual(['/logs/replayer', '/logs/oom_record', '/var/log/tidb-audit']);
    expect(tidb.sidecars).toEqual([{ name: 'audit-log', image: 'audit:v3', volumeMounts: tidb.mounts }]);
    expect(paths(rendered({ ...on('expose-oom-path'), [AUDIT]: 'v3' }).tidb)).toEqual(['/oom_record']);
    expect(() => rendered({ [AUDIT]: 'x@sha256:1' }, { revision })).toThrow(
      /audit-sidecar-tag must be an image tag/,
    );
  });

  test('graceful-shutdown overrides the revision, and leaves its floats as floats', () => {
    const config = { tidb: 'graceful-wait-before-shutdown = 5\n[performance]\nratio = 1.0\nprocs = 4\n' };
    const { tidb } = rendered(on('graceful-shutdown'), { revision: { config } });
    expect(parse(tidb.config, { integersAsBigInt: true })).toEqual({
      'graceful-wait-before-shutdown': 30n,
      performance: { ratio: 1, procs: 4n },
    });
    expect(tidb.terminationGracePeriodSeconds).toBe(60);
  });

  test('priority-class is set on all pods', () => {
    const { pd, tikv, tidb } = rendered(on('priority-class'));
    expect([pd, tikv, tidb].map((each) => each.priorityClassName)).toEqual(Array(3).fill('pawl-666ff6cc'));
  });

  test('disable-v2-pd-readiness-probe is a gate of v2 alone', () => {
    expect(rendered(on('disable-v2-pd-readiness-probe')).gates?.[1]).toBe(
      version === 'v2' ? 'DisablePDDefaultReadinessProbe' : undefined,
    );
  });

  test('volume-attributes-class names the class, and turning it off does not take that back', () => {
    const spec = { tikv: { storage: { size: '1Ti', throughputMiB: 250 } } };
    const attributesClass = 'pawl-666ff6cc-tikv-0-250';
    expect(rendered({}, { spec }).tikv.volumeAttributesClassName).toBeUndefined();
    for (const each of [
      rendered(on('volume-attributes-class'), { spec }),
      rendered({}, { spec }, { tikv: { attributesClass } }),
    ]) {
      expect([each.pd.volumeAttributesClassName, each.tikv.volumeAttributesClassName]).toEqual([
        undefined,
        attributesClass,
      ]);
      expect(each.gates?.[1]).toBe(version === 'v2' ? 'VolumeAttributesClass' : undefined);
    }
  });

  test('only a component with a machine type is kept to its pools, one pod a node', () => {
    const { pd, tikv } = rendered({}, { spec: { tikv: { machineType: 'large' } } });
    expect(pd.nodeSelector).toBeUndefined();
    expect(tikv).toMatchObject({
      nodeSelector: { 'cloud.pawl.dev/pool': '666ff6cc-tikv' },
      tolerations: [{ key: 'cloud.pawl.dev/pool', value: '666ff6cc-tikv', effect: 'NoSchedule' }],
      topologySpreadConstraints: [{ topologyKey: 'topology.kubernetes.io/zone' }],
      affinity: {
        podAntiAffinity: {
          requiredDuringSchedulingIgnoredDuringExecution: [{ topologyKey: 'kubernetes.io/hostname' }],
        },
      },
      annotations: { 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false' },
    });
  });
});

describe('storage', () => {
  const status = { kms: { arn: 'the-key' } };

  test.each([
    ['eks', [], undefined, { type: 'gp3' }],
    ['eks', ['at-rest-encryption'], 'own', { type: 'gp3', encrypted: 'true', kmsKeyId: 'the-key' }],
    [
      'eks',
      ['at-rest-encryption', 'cmek'],
      'customer',
      { type: 'gp3', encrypted: 'true', kmsKeyId: 'the-key' },
    ],
    ['gke', ['at-rest-encryption'], undefined, { type: 'pd-ssd' }],
    ['gke', ['cmek'], 'customer', { type: 'pd-ssd', 'disk-encryption-kms-key': 'the-key' }],
    ['kubernetes', ['cmek'], undefined, undefined],
  ])('on %s with %j', (provider, flags, source, parameters) => {
    const blueprint = blueprintOf(provider, { annotations: on(...flags), status });
    expect([keySource(blueprint), storageClassOf(blueprint)?.content.parameters]).toEqual([
      source,
      parameters,
    ]);
  });

  test('is never left unencrypted for want of a recorded key', () => {
    expect(() => storageClassOf(blueprintOf('eks', { annotations: on('at-rest-encryption') }))).toThrow(
      /key/,
    );
  });

  test('is tuned in each cloud’s units, or says that it is not', () => {
    const spec = { tikv: { storage: { size: '1Ti', iops: 4000, throughputMiB: 250 } } };
    const tuned = (provider) => blueprintOf(provider, { spec, annotations: on('volume-attributes-class') });
    expect(
      ['eks', 'gke'].map((each) => attributesClassesOf(tuned(each), attributesClasses('v1'))[0].content),
    ).toEqual([
      { driverName: 'ebs.csi.aws.com', parameters: { iops: '4000', throughput: '250' } },
      { driverName: 'pd.csi.storage.gke.io', parameters: { iops: '4000', throughput: '250Mi' } },
    ]);
    expect(ignoredWarnings(tuned('eks'))).toEqual([]);
    expect(ignoredWarnings(blueprintOf('eks', { spec }))).toMatchObject([
      { message: expect.stringContaining('spec.tikv.storage.iops') },
    ]);
  });

  test('warns of a key that would not be used', () => {
    const [warning] = ignoredWarnings(blueprintOf('eks', { spec: { encryption: { keyId: 'k' } } }));
    expect(warning.message).toMatch(/spec\.encryption\.keyId is ignored unless .*cmek/);
  });
});

describe('the Service', () => {
  const AWS = 'service.beta.kubernetes.io/aws-load-balancer-';
  const blueprint = (provider, type, ...flags) =>
    blueprintOf(provider, {
      spec: { service: { type, allowedCIDRs: ['10.0.0.0/8'] } },
      annotations: on(...flags),
      status: { securityGroupId: 'sg-1' },
    });
  const annotations = (...args) =>
    Object.fromEntries(
      Object.entries(serviceOf(blueprint(...args)).metadata.annotations)
        .filter(([name]) => !name.includes('pawl.dev'))
        .map(([name, value]) => [name.replace(AWS, ''), value]),
    );
  const nlb = { type: 'external', 'nlb-target-type': 'ip' };

  test.each([
    [['eks', 'ClusterIP', 'dedicated-sg'], {}],
    [['eks', 'Public'], { ...nlb, scheme: 'internet-facing' }],
    [
      ['eks', 'Internal', 'dedicated-sg'],
      {
        ...nlb,
        scheme: 'internal',
        'security-groups': 'sg-1',
        'manage-backend-security-group-rules': 'true',
      },
    ],
    [['gke', 'Internal', 'dedicated-sg'], { 'networking.gke.io/load-balancer-type': 'Internal' }],
    [['gke', 'Public', 'remove-neg-annotation'], { 'cloud.google.com/neg': '{"ingress":false}' }],
  ])('for %j is annotated %j', (args, expected) => {
    expect(annotations(...args)).toEqual(expected);
    expect(needsSecurityGroup(blueprint(...args))).toBe('security-groups' in expected);
  });

  test('selects each operator’s TiDB pods, and admits only the allowed ranges', () => {
    expect(
      [[], ['operator-v2']].map((flags) => serviceOf(blueprint('gke', 'Public', ...flags)).content.spec),
    ).toMatchObject([
      {
        selector: { 'app.kubernetes.io/instance': 'db', 'app.kubernetes.io/component': 'tidb' },
        type: 'LoadBalancer',
      },
      {
        selector: { 'pingcap.com/cluster': 'db', 'pingcap.com/component': 'tidb' },
        loadBalancerSourceRanges: ['10.0.0.0/8'],
      },
    ]);
  });
});
