import { inProcess } from '../../support/in-process.ts';
import { zoneAwareUpdate } from '../../../controllers/zone-aware-update/controller.ts';
import { ZoneAwareUpdates } from '../../../controllers/zone-aware-update/domain/resource.ts';
import { Pods } from '../../../domain/kubernetes.ts';
import { SIMULATE } from '../../../sandbox/kubelet.ts';
import { apiProxy } from '../../support/proxies.ts';
import { Rollout } from '../../support/rollout.ts';
import { connectKube, kube } from '../../support/stack.ts';

export const [A, B, C] = ['us-east-1a', 'us-east-1b', 'us-east-1c'];
export const BROKEN = { [SIMULATE.brokenOn]: '' };
export const FIXED = { [SIMULATE.brokenOn]: null };
export const QUERY = 'pawl.dev/pause-query';

/** No Pawl process selects this label, so only the test's own passes act. */
export const nobody = { name: 'in-process', labels: { installation: 'in-process' } };

/** Call it outside concurrent tests, in which Jest can refuse a dynamic import. */
export const workerWith = (settings) => inProcess(zoneAwareUpdate, { settings });
const shared = await workerWith({});
export const driverOf = (key) => shared.resource(ZoneAwareUpdates, key);

/** A `Rollout` whose passes the test runs. With `proxied`, its steps reach the API server through `rollout.api`. */
export async function create({ worker = shared, proxied, settle = true, ...options } = {}) {
  const rollout = await Rollout.create(nobody, { ...options, settle: false });
  const driver = worker.resource(ZoneAwareUpdates, rollout.key);
  const api = proxied && (await apiProxy());
  if (api) driver.host.kube = await connectKube(api.kubeconfig);
  rollout.workflow = { reaches: (state) => driver.until(state) };
  if (settle) await driver.until('Settled');

  return Object.assign(rollout, {
    api,
    driver,
    pass: () => driver.pass(),
    waits: (reason) => driver.until('Waiting', reason),
    /** Runs passes until one of them has deleted a whole batch. */
    deleteBatch: () => driver.until('Waiting', /^Deleted/),
    /** Runs passes until the rollout is over, and asserts the safety rules. */
    async finish(...args) {
      await driver.until('Settled', /^Every pod/);
      await rollout.finished(...args);
    },
    /** The ordinals of each batch. A status write follows every batch, so a batch is a run of deletes. */
    deletedBatches: () =>
      driver.writes
        .map((write) => /^DELETE .*\/pods\/web-(\d+)/.exec(write)?.[1] ?? '|')
        .join(' ')
        .split('|')
        .filter((run) => run.trim())
        .map((run) =>
          run
            .match(/\d+/g)
            .map(Number)
            .sort((a, b) => b - a),
        ),
    /** Runs `work` once, just before the first write that matches. If `work` throws, that write fails. */
    beforeWrite(match, work) {
      driver.beforeWrite = async (write) => {
        if (!match.test(write)) return;
        driver.beforeWrite = undefined;
        await work();
      };
    },
    /** Runs `work` once, while a `deleteBatch` step waits for its first reads of nodes. */
    duringNodeReads(work) {
      let done;
      driver.beforeStep = (name) => {
        if (name === 'deleteBatch')
          api.intercept(/^GET .*\/nodes\//, async ({ pass }) => (await (done ??= work()), pass()));
      };
    },
    /** Sets a pod's readiness as of `year`, so that no wait for it depends on how long the test takes. */
    setReadySince(year, n, ready) {
      const lastTransitionTime = `${year}-01-01T00:00:00Z`;
      const conditions = [{ type: 'Ready', status: ready ? 'True' : 'False', lastTransitionTime }];
      return kube.patch(Pods, { ...rollout.key, name: `web-${n}` }, { status: { conditions } }, 'status');
    },
  });
}
