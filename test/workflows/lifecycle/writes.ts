// History has each write of a step once, however that step ends.
import { aborted } from '../../../clients/async.ts';
import { readPasses } from '../../../clients/temporal/history.ts';
import { changesSince } from '../../../domain/changes.ts';
import { PermanentError } from '../../../domain/errors.ts';
import { ConfigMaps } from '../../../domain/kubernetes.ts';
import { changeText } from '../../../domain/writes.ts';
import { eventually } from '../../support/eventually.ts';
import { temporal } from '../../support/stack.ts';
import { hostedResource } from './hosted.ts';
import { SETTLED } from './stubs.ts';

const change = (step, description) => step.change(description, async () => undefined);

async function recorded({ handle: { workflowId } }) {
  const passes = await readPasses(temporal.client, [{ workflowId, runId: '' }]);
  return changesSince(passes, 0).writes.map(changeText);
}

describe('the record of writes', () => {
  test.concurrent(
    'has what changed, and no status, Event, refused write or patch that changed nothing',
    async () => {
      const { workflow, namespace, logs } = await hostedResource(async (step) => {
        const key = { namespace: step.resource.metadata.namespace, name: 'page' };
        const { metadata } = await step.kube.create(ConfigMaps, { metadata: key, data: { text: 'private' } });
        await step.kube.create(ConfigMaps, { metadata: key }).catch(() => undefined);
        await step.kube.patch(ConfigMaps, key, { metadata: { resourceVersion: metadata.resourceVersion } });
        await step.change('tear the page out', () => step.kube.delete(ConfigMaps, metadata));
        await step.kube.delete(ConfigMaps, metadata);
        await step.event('Normal', 'Torn', 'It is gone');
        return step.conclude(SETTLED);
      });
      await workflow.start();
      await workflow.idle();
      const expected = [`create ConfigMap ${namespace}/page`, 'tear the page out'];
      expect(await recorded(workflow)).toEqual(expected);
      expect(logs.filter(({ msg }) => msg === 'changed').map(({ write }) => write)).toEqual(expected);
    },
  );

  test.concurrent('keeps the writes of attempts that failed, also the last', async () => {
    let attempts = 0;
    const { workflow } = await hostedResource(async (step) => {
      await change(step, `try ${++attempts}`);
      throw attempts < 2 ? new Error('not yet') : new PermanentError('never');
    });
    await workflow.start();
    await eventually(async () => expect(await recorded(workflow)).toEqual(['try 1', 'try 2']));
  });

  test.concurrent('keeps the writes of a step that is cancelled', async () => {
    let began;
    const { workflow } = await hostedResource(async (step) => {
      if (began) return step.conclude(SETTLED);
      await change(step, 'begin the work');
      began = true;
      await aborted(step.signal);
      step.signal.throwIfAborted();
    });
    await workflow.start();
    await eventually(() => expect(began).toBe(true));
    await workflow.signal('retry');
    expect(await workflow.idle()).toMatchObject({ state: 'Settled' });
    expect(await recorded(workflow)).toEqual(['begin the work']);
  });
});
