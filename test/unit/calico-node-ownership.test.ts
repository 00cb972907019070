import fc from 'fast-check';
import { readConfiguration } from '../../controllers/calico-node/domain/configuration.ts';
import {
  bearsWitness,
  ownershipOf,
  possibleWitnesses,
  readOwner,
} from '../../controllers/calico-node/domain/ownership.ts';
import { readPod } from '../../controllers/calico-node/domain/pod.ts';
import { rulesOf } from '../../controllers/calico-node/domain/rules.ts';
import { podOwner } from '../support/calico.ts';
import { block, stored } from '../support/calico-state.ts';

const rules = (ownership, settings = {}) =>
  rulesOf(readConfiguration(undefined, { calicoDatastore: 'etcdv3', ...settings }), {}, 0, ownership);

test.each([
  ['no record', undefined, true],
  ['another cluster’s record', 'another', false],
  ['a corrupt record', readOwner(stored(undefined)), false],
])('with %s in etcd nothing is written, published or compacted', (_, owner, mayRecordOwner) =>
  expect(rules(ownershipOf(owner, 'ours'))).toMatchObject({
    readOnly: expect.stringContaining('ETCD_ENDPOINTS'),
    ...{ status: undefined, compactionMs: 0, mayRecordOwner },
  }),
);

test('report-only mode does not write the record either', () =>
  expect(rules(ownershipOf(undefined, 'ours'), { calicoReportOnly: true }).mayRecordOwner).toBe(false));

test('a pod restored from another cluster’s backup, with its old address in an annotation, is no witness', () => {
  const address = '10.0.0.1';
  const annotations = { 'k8s.v1.cni.cncf.io/network-status': JSON.stringify([{ ips: [address] }]) };
  const witness = (status) =>
    bearsWitness({ address }, readPod({ metadata: { annotations }, spec: {}, status }));
  expect(witness({ phase: 'Pending' })).toBe(false);
  expect(witness({ phase: 'Running', podIPs: [{ ip: address }] })).toBe(true);
});

test('a search asks for few pods, and in time for every one that has a random name', () =>
  fc.assert(
    fc.property(fc.array(fc.boolean(), { maxLength: 256, size: 'max' }), fc.nat(), (random, start) => {
      const names = random.map((is, at) => (is ? `api-${at}-x7k2p` : `web-${at}`));
      const blocks = [
        block(
          '10.0.0.0/24',
          'n1',
          names.map((name) => podOwner(name, 'n1', name)),
        ),
      ];
      const turns = [...Array(8).keys()].map((turn) => possibleWitnesses(blocks, start + turn));
      expect(turns.every(({ length }) => length <= 32)).toBe(true);
      expect(new Set(turns.flat().map(({ handle }) => handle))).toEqual(
        new Set(names.filter((_, at) => random[at])),
      );
    }),
    { seed: 6, numRuns: 20 },
  ));
