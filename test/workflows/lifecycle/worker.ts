// A Temporal worker in this process. Each workflow brings activities of its own: stubs, or Pawl's real ones.
// Timers of a second or more are held until `fireTimers`: see test/fixtures/held-timers.js.
import { Context } from '@temporalio/activity';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { SearchAttributes } from '../../../clients/temporal/search-attributes.ts';
import { signalWithStart } from '../../../clients/temporal/workflows.ts';
import { workflowId } from '../../../domain/identity.ts';
import { fixtureBundle } from '../../support/fixture-bundle.ts';
import { sandbox, temporal, unique } from '../../support/stack.ts';
import { Workflow } from '../../support/workflow.ts';

export const CLUSTER = unique('c');
/** The steps of the fixtures' workflows, and those of the loop itself. */
export const ACTIVITY_NAMES = [
  ...['read', 'write', 'turn', 'fail', 'hang', 'finish'],
  ...['storeApproval', 'storeSuspension', 'recallSuspension', 'staySuspended', 'reportFailure'],
];

Runtime.install({
  logger: new DefaultLogger('ERROR'),
  shutdownSignals: [],
  telemetryOptions: { logging: { filter: { core: 'ERROR', other: 'ERROR' } } },
});
const [codePath, connection] = await Promise.all([
  fixtureBundle(),
  NativeConnection.connect({ address: sandbox.address }),
  new SearchAttributes(temporal, { info() {}, warn() {} }).ensure(),
]);

const byId = new Map();
const stops = [];
afterAll(async () => {
  await Promise.all(stops.map((stop) => stop()));
  await connection.close();
});

function dispatch(name, args) {
  return byId.get(Context.current().info.workflowExecution.workflowId).handlers[name](...args);
}

export const newQueue = () => unique('held');

/** Resolves to a function that stops the worker. `options` are Temporal's. */
export async function startWorker(taskQueue, options = {}) {
  const worker = await Worker.create({
    connection,
    taskQueue,
    workflowBundle: { codePath },
    activities: Object.fromEntries(ACTIVITY_NAMES.map((name) => [name, (...args) => dispatch(name, args)])),
    sinks: {
      pawl: { passEnded: { fn() {} }, eventReached: { fn() {} } },
      cache: { taskSeen: { fn() {} } },
    },
    workflowFailureErrorTypes: { '*': ['Error'] },
    // A cancellation reaches a step with the reply to its next heartbeat.
    maxHeartbeatThrottleInterval: '50ms',
    ...options,
  });
  const running = worker.run();
  function stop() {
    if (worker.getState() === 'RUNNING') worker.shutdown();
    return running;
  }
  stops.push(stop);
  return stop;
}

const sharedQueue = newQueue();
await startWorker(sharedQueue);

/** One resource's workflow. The test stands in for the watcher. */
export class Lifecycle extends Workflow {
  /** Its activities, by name. */
  handlers = {};
  target;

  constructor(
    target,
    public taskQueue = sharedQueue,
  ) {
    super(temporal, workflowId(CLUSTER, target.kind, target));
    this.target = { clusterUid: CLUSTER, scope: {}, ...target };
    byId.set(this.id, this);
  }

  /** Sends `reconcile`, and starts the workflow if it is not running. */
  async start({ searchAttributes = true } = {}) {
    const { taskQueue, target } = this;
    await signalWithStart(
      temporal,
      { clusterName: CLUSTER, taskQueue, target, searchAttributes },
      'reconcile',
    );
    return this;
  }

  signal = (name, ...hint) => this.handle.signal(name, ...hint);
  status = () => this.handle.query('status');
  fireTimers = () => this.handle.signal('fireTimers');
  runId = async () => (await this.handle.describe()).runId;

  /** Waits until it is idle. Returns how long it means to rest, or undefined for "until a signal". */
  async restMs() {
    const { nextPassAt, lastPass } = await this.idle();
    return nextPassAt && Date.parse(nextPassAt) - Date.parse(lastPass.endedAt);
  }

  /** The attributes of each event of this type, such as "timerStarted", in every run. */
  async events(type) {
    return (await this.runs()).flat().flatMap((event) => event[`${type}EventAttributes`] ?? []);
  }
}
