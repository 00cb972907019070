// Rebuilds on the real Temporal a workflow that the last release left running, by standing in for that release's worker.
//
// The files in test/fixtures/last-release were recorded by running the release at commit 6f8d923 on the sandbox. Each is
// the history of one workflow's current run, with payloads decoded, identities left out, and <placeholders> for names
// and uids. `answer` is what its `status` query gave, and `object` is what it had written to its Kubernetes object.
import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { defaultPayloadConverter, msToTs } from '@temporalio/common';
import proto from '@temporalio/proto';
import { parse } from 'yaml';
import { readClusterUid } from '../../clients/kubernetes/cluster.ts';
import { SearchAttributes } from '../../clients/temporal/search-attributes.ts';
import { packageRoot } from '../../clients/package-root.ts';
import { eventually } from './eventually.ts';
import { temporal } from './stack.ts';
import { Workflow } from './workflow.ts';

/** Every time in a recording is shifted, so that it ended this long ago. */
export const RECORDED_MS_AGO = 5 * 60_000;

const { CommandType } = proto.temporal.api.enums.v1;
const namespace = 'default';
const payload = (value) => defaultPayloadConverter.toPayload(value);
const payloads = (values: unknown[]) => ({ payloads: values.map(payload) });
const fields = (values: object, encode = payload) =>
  Object.fromEntries(Object.entries(values).map(([name, value]) => [name, encode(value)]));
function keyword(value: string) {
  const { metadata, data } = payload(value);
  return { metadata: { ...metadata, type: Buffer.from('Keyword') }, data };
}
const call = (method: string, request: object) =>
  temporal.call(({ workflowService }) => workflowService[method]({ namespace, ...request }), 60_000);

function load(name: string, values: Record<string, string>) {
  const text = readFileSync(join(packageRoot, 'test/fixtures/last-release', `${name}.yaml`), 'utf8');
  const endedAt = Date.parse(parse(text).recordedAt);
  // Whole seconds, since some times are written without milliseconds.
  const shiftMs = Math.floor((Date.now() - RECORDED_MS_AGO - endedAt) / 1000) * 1000;
  const shifted = text
    .replace(/\b\d{13}\b/g, (time) => String(Number(time) + shiftMs))
    .replace(/\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d/g, (time) =>
      new Date(Date.parse(`${time}Z`) + shiftMs).toISOString().slice(0, 19),
    );
  return parse(shifted, (_, value) =>
    typeof value === 'string' ? value.replace(/<([\w-]+)>/g, (all, key) => values[key] ?? all) : value,
  );
}

function commandOf(
  { step, id, args, timer, ms, cancelTimer, memo, attributes, summary },
  { taskQueue, history },
) {
  const userMetadata = summary && { summary: payload(summary) };
  if (step) {
    return {
      commandType: CommandType.COMMAND_TYPE_SCHEDULE_ACTIVITY_TASK,
      userMetadata,
      scheduleActivityTaskCommandAttributes: {
        activityId: id,
        activityType: { name: step },
        taskQueue: { name: taskQueue },
        input: payloads(args),
        startToCloseTimeout: msToTs('2m'),
        heartbeatTimeout: msToTs('5s'),
        retryPolicy: { initialInterval: msToTs('500ms'), maximumAttempts: 5 },
      },
    };
  }
  if (timer) {
    // A timer that did not fire then must not fire now, however slow the rebuilding is.
    const fires = history.some(({ fired }) => fired === timer);
    return {
      commandType: CommandType.COMMAND_TYPE_START_TIMER,
      userMetadata,
      startTimerCommandAttributes: { timerId: timer, startToFireTimeout: msToTs(fires ? ms : '1h') },
    };
  }
  if (cancelTimer) {
    return {
      commandType: CommandType.COMMAND_TYPE_CANCEL_TIMER,
      cancelTimerCommandAttributes: { timerId: cancelTimer },
    };
  }
  if (memo) {
    return {
      commandType: CommandType.COMMAND_TYPE_MODIFY_WORKFLOW_PROPERTIES,
      modifyWorkflowPropertiesCommandAttributes: { upsertedMemo: { fields: fields(memo) } },
    };
  }
  return {
    commandType: CommandType.COMMAND_TYPE_UPSERT_WORKFLOW_SEARCH_ATTRIBUTES,
    upsertWorkflowSearchAttributesCommandAttributes: {
      searchAttributes: { indexedFields: fields(attributes, keyword) },
    },
  };
}

async function answerTask({ id, taskQueue }, commands: object[], sdkMetadata?: object) {
  const task = await call('pollWorkflowTaskQueue', { taskQueue: { name: taskQueue } });
  expect(task.workflowExecution?.workflowId).toBe(id);
  await call('respondWorkflowTaskCompleted', { taskToken: task.taskToken, commands, sdkMetadata });
}

async function start(recording) {
  const { id, taskQueue, input, memo, attributes } = recording;
  const run = {
    workflowType: { name: input.target.kind },
    taskQueue: { name: taskQueue },
    memo: { fields: fields(memo) },
    searchAttributes: { indexedFields: fields(attributes, keyword) },
    retryPolicy: { initialInterval: msToTs('1s'), maximumInterval: msToTs('10s') },
    workflowTaskTimeout: msToTs('5s'),
  };
  await new SearchAttributes(temporal, console).ensure();
  await eventually(() =>
    call('startWorkflowExecution', {
      ...run,
      workflowId: id,
      requestId: randomUUID(),
      input: payloads([{ target: input.target }]),
    }),
  );
  if (!input.carried) return;
  // The run before is not recorded, so only the carried state can tell what happened in it.
  const rollover = {
    commandType: CommandType.COMMAND_TYPE_CONTINUE_AS_NEW_WORKFLOW_EXECUTION,
    continueAsNewWorkflowExecutionCommandAttributes: { ...run, input: payloads([input]) },
  };
  await answerTask(recording, [rollover]);
}

/** No worker of the installation may be running yet. `values` fill the recording's placeholders. */
export async function rebuild(name: string, installation, kube, values = {}) {
  const clusterUid = await readClusterUid(kube);
  const recording = load(name, { installation: installation.name, 'cluster-uid': clusterUid, ...values });
  const workflow = new Workflow(temporal, recording.id);
  await start(recording);

  for (const { signal, hint, commands, flags, done, result, fired } of recording.history) {
    if (signal) await workflow.handle.signal(signal, ...(hint ? [hint] : []));
    if (done) await temporal.client.activity.complete({ workflowId: recording.id, activityId: done }, result);
    if (commands)
      await answerTask(
        recording,
        commands.map((each) => commandOf(each, recording)),
        flags,
      );
    if (fired) {
      await eventually(async () => {
        const { events } = await workflow.handle.fetchHistory();
        expect(events.map((event) => event.timerFiredEventAttributes?.timerId)).toContain(fired);
      });
    }
  }
  const { runId } = await workflow.handle.describe();
  return { workflow, runId, answer: recording.answer, object: recording.object };
}
