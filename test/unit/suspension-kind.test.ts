import fc from 'fast-check';
import { suspensionIn } from '../../domain/suspension.ts';
import { covers, coversOnly, suspensionOf } from '../../domain/suspension-kind.ts';

const node = { kind: 'CalicoNode', name: 'n1' };

test.each([
  [{ kind: 'caliconode', name: 'n1' }, node, true, true],
  [{ kind: 'CalicoNode' }, node, true, false],
  [{ kind: 'CalicoNode', name: '' }, node, true, false],
  [{ kind: 'CalicoNode', name: 'n10' }, node, false, false],
  [{ kind: 'Consolidation' }, node, false, false],
  [{}, node, true, false],
  [{}, { kind: 'Consolidation', name: '' }, true, false],
  [{ namespace: 'db' }, node, false, false],
  [{ namespace: 'db' }, { ...node, namespace: 'db' }, true, false],
  [{ labels: { a: '1', b: '' } }, { ...node, labels: { a: '1' } }, false, false],
  [{ labels: { a: '1' } }, { ...node, labels: { a: '1', b: '2' } }, true, false],
  [{ ...node, until: '2000-01-01T00:00:00Z' }, node, false, false],
  [{ ...node, until: '2999-01-01T00:00:00+01:00' }, node, true, false],
  [{ until: 'soon' }, node, true, false],
  [{ kind: 'Consolidation' }, { kind: 'Consolidation', name: '' }, true, true],
])('%j and %j: covers is %s, and covers nothing else is %s', (spec, resource, covered, alone) => {
  expect([covers({ spec }, resource), coversOnly({ spec }, resource)]).toEqual([covered, alone]);
});

test('any resource gets a Suspension of its own, with a name that Kubernetes takes', () => {
  const name = fc.oneof(fc.string({ minLength: 1, unit: 'binary' }), fc.domain({ size: 'large' }));
  fc.assert(
    fc.property(fc.uniqueArray(name, { minLength: 2, maxLength: 2 }), (names) => {
      const [one, other] = names.map((name) => suspensionOf({ kind: 'CalicoNode', name }));
      expect(one.metadata.name).toMatch(/^[a-z\d]([-a-z\d]*[a-z\d])?(\.[a-z\d]([-a-z\d]*[a-z\d])?)*$/);
      expect(one.metadata.name.length).toBeLessThanOrEqual(253);
      expect(one.metadata.name).not.toBe(other.metadata.name);
      expect(names.map((name) => covers(one, { kind: 'CalicoNode', name }))).toEqual([true, false]);
    }),
    { seed: 1 },
  );
});

test('a frozen resource is looked at again when the last of its freezes ends, unless something holds it for good', () => {
  fc.assert(
    fc.property(fc.array(fc.option(fc.integer({ min: 1, max: 9 }))), fc.boolean(), (ends, annotated) => {
      const freezes = ends.map((end) => ({
        metadata: { name: 'f' },
        spec: { until: end ? new Date(end).toISOString() : undefined },
      }));
      const metadata = { name: 'web', annotations: { 'pawl.dev/suspended': String(annotated) } };
      const last = Math.max(annotated ? Infinity : 0, ...ends.map((end) => end ?? Infinity));
      const conclusion = suspensionIn({ kind: 'Site' }, { metadata }, freezes, 5);
      expect(conclusion && (conclusion.wakeInMs ?? Infinity)).toBe(last > 5 ? last - 5 : undefined);
    }),
    { seed: 1 },
  );
});
