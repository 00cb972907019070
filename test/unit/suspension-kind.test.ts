import fc from 'fast-check';
import { covers, coversOnly, suspensionOf } from '../../domain/suspension-kind.ts';

const node = { kind: 'CalicoNode', name: 'n1' };

test.each([
  [{ kind: 'caliconode', name: 'n1' }, node, true, true],
  [{ kind: 'CalicoNode' }, node, true, false],
  [{ kind: 'CalicoNode', name: '' }, node, true, false],
  [{ kind: 'CalicoNode', name: 'n10' }, node, false, false],
  [{ kind: 'Consolidation' }, node, false, false],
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
