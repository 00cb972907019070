import fc from 'fast-check';
import { gateBefore } from '../../controllers/zone-aware-update/domain/approval.ts';
import { gateId } from '../../domain/approval.ts';
import { conclusionOf } from '../../domain/report.ts';
import { reasonInColumn } from '../../domain/search-attributes.ts';
import { snapshot } from '../support/snapshots.ts';

test('a gate is open exactly if it was approved, with no approval for another revision or resource since', () => {
  const asked = fc.record({
    uid: fc.constantFrom('a', 'b'),
    revision: fc.constantFrom('1', '2'),
    action: fc.constantFrom(...'xyz'),
  });
  fc.assert(
    fc.property(fc.array(fc.tuple(asked, fc.boolean())), (history) => {
      let [stored, approved] = [undefined, []];
      for (const [{ uid, ...gate }, approves] of history) {
        const id = gateId({ metadata: { uid } }, gate, stored);
        const same = approved.filter((each) => each.uid === uid && each.revision === gate.revision);
        expect(id === stored).toBe(same.some(({ action }) => action === gate.action));
        if (approves) [stored, approved] = [id, [...same, { uid, ...gate }]];
      }
    }),
    { seed: 20_261_231 },
  );
});

test('a StatefulSet that is made again needs its own approval for the same rollout', () => {
  const [first, second] = ['set', 'again'].map((uid) => {
    const state = snapshot({ set: { uid }, pods: { 9: { revision: 'v2' } } });
    return gateBefore({ zone: 'a' }, { ...state, update: { ...state.update, approveAfter: 'first-batch' } });
  });
  expect(first.revision).not.toBe(second.revision);
});

test('a reason cannot drive a terminal, and is cut for Temporal’s list between two characters', () => {
  const report = conclusionOf(
    { state: 'Stuck', cause: 'Odd', reason: `a\u001b[31m${'🙂'.repeat(200)}` },
    1,
    undefined,
    0,
  );
  expect(reasonInColumn(report, 'reason')).toBe(`a [31m${'🙂'.repeat(124)}`);
  expect(report.reason).not.toContain('\u001b');
});
