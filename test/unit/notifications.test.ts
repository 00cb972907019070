import fc from 'fast-check';
import { eventsOf, newsOf, slackMessageOf } from '../../domain/notifications.ts';

const sender = { clusterName: 'prod', linkTo: () => 'http://ui/run', listLink: 'http://ui/list' };
const runOf = (state, reason = 'why', name = 'web', since = '1') => ({
  workflowId: `prod/site/db/${name}`,
  memo: { target: { kind: 'Site', namespace: 'db', name }, state, reason, since },
});

test('stuck and recovered take turns, however often a state is seen', () => {
  const state = fc.constantFrom('Stuck', 'Settled', 'Waiting', 'Progressing', 'Suspended');
  fc.assert(
    fc.property(fc.array(state), (states) => {
      const told = [];
      for (const [index, each] of states.entries())
        told.push(...[newsOf(runOf(each, `${index}`), told.at(-1)) ?? []].flat());
      expect(told.map(({ type }) => type)).toEqual(
        told.map((_, index) => (index % 2 ? 'recovered' : 'stuck')),
      );
      const last = states.findLast((each) => !['Progressing', 'Suspended'].includes(each));
      expect(told.length % 2 === 1).toBe(last === 'Stuck');
    }),
    { seed: 1 },
  );
});

test('each gate is announced once, and a repeat from another watcher has the same id', () => {
  const first = newsOf(runOf('Waiting', 'Awaits approval to begin'));
  expect(newsOf(first.run, first)).toBeUndefined();
  expect(newsOf(runOf('Waiting', 'Awaits approval to end'), first)).toMatchObject({
    type: 'awaiting-approval',
  });
  expect(newsOf(runOf('Stuck', 'attempt 1')).id).toBe(newsOf(runOf('Stuck', 'attempt 2')).id);
  expect(newsOf(runOf('Stuck')).id).not.toBe(newsOf(runOf('Stuck', 'why', 'web', '2')).id);
});

test('a storm is one summary of bounded size', () => {
  const notices = Array.from({ length: 5000 }, (_, index) =>
    newsOf(runOf('Stuck', 'x'.repeat(9000), `web-${index}`)),
  );
  expect(eventsOf(notices.slice(0, 5), sender)).toHaveLength(5);
  const [summary, ...rest] = eventsOf(notices, sender);
  expect([summary.type, summary.data.counts.stuck, rest]).toEqual(['dev.pawl.summary', 5000, []]);
  expect(JSON.stringify(summary).length).toBeLessThan(64 * 1024);
  expect(slackMessageOf(summary).blocks[0].text.text.length).toBeLessThanOrEqual(3000);
});

test('a reason cannot mention or link in Slack', () => {
  const [event] = eventsOf([newsOf(runOf('Stuck', '<!channel> & <http://evil|here>'))], sender);
  const { text, blocks } = slackMessageOf(event);
  expect(text).toBe('Site db/web is stuck: &lt;!channel&gt; &amp; &lt;http://evil|here&gt;');
  expect(blocks[0].text.type).toBe('plain_text');
  expect(JSON.stringify(blocks[1])).not.toContain('evil');
});
