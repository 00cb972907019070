// Stands in for the pods of the operator's backup and restore Jobs. Each reports as its Job's service account, so
// Pawl's Role is put to the test. BR does not run, and no data is copied.
import { Etcd3 } from 'etcd3';
import { resourceType } from 'pawl';
import { persist } from '../../../clients/async.ts';
import { unlessAbsent } from '../../../clients/kubernetes/transport.ts';
import { tsoOf } from '../../../controllers/cluster/domain/br.ts';
import { BR_V1, BR_V2 } from '../../../controllers/cluster/domain/kinds.ts';
import { Secrets, ServiceAccounts } from '../../../domain/kubernetes.ts';
import { writeKubeconfig } from '../../../sandbox/control-plane.ts';
import { react } from '../../../sandbox/react.ts';
import { LOOPBACK } from '../../../sandbox/workspace.ts';
import { connectKube, kube, sandbox, workspace } from '../../support/stack.ts';

const Jobs = resourceType('batch/v1', 'Job', 'jobs');

function condition(type: string, message = '') {
  return { type, status: 'True', reason: type, message, lastTransitionTime: new Date().toISOString() };
}

/** The phases that the Job's program would go through, and what else it would put in the status. */
function outcomeOf([command, ...args]: string[], { spec, status }, fails: boolean) {
  const flag = (name) => args.find((each) => each.startsWith(`--${name}=`))?.split('=')[1];
  if (command === 'clean') return [['Clean']];
  if (fails) return [['Running', 'Failed']];
  const commitTs = tsoOf(Date.now());
  const step = flag('subcommand');
  if (!step)
    return [['Running', 'Complete'], { commitTs, backupPath: command === 'backup' ? 'a path' : undefined }];
  if (step === 'log-stop') return [['Complete']];
  const done = { command: step, phase: 'Complete', logTruncatingUntil: spec.logTruncateUntil };
  const logSubCommandStatuses = { ...status?.logSubCommandStatuses, [step]: done };
  const more = step === 'log-start' ? { commitTs } : { logSuccessTruncateUntil: flag('truncate-until') };
  return [['Running'], { logSubCommandStatuses, ...more }];
}

/** BR stores a log's task in PD's etcd, and operator v1 calls the log failed without it. */
async function storeLogTask({ members }, name: string) {
  const [{ port }] = members.running.values();
  const etcd = new Etcd3({
    hosts: `http://${LOOPBACK}:${port}`,
    grpcOptions: { 'grpc.enable_http_proxy': 0 },
  });
  await etcd
    .put(`/tidb/br-stream/info/${name}`)
    .value('a task')
    .exec()
    .finally(() => etcd.close());
}

/** Returns the Jobs that have run, and the namespaces in which they fail. */
export function runBrJobs(operator: 'v1' | 'v2', databaseIn) {
  const br = { jobs: [], failing: new Set(), problems: [] };
  const begun = new Set();

  async function run({ metadata, spec }) {
    const {
      namespace,
      ownerReferences: [owner],
    } = metadata;
    const {
      serviceAccountName,
      containers: [{ args, env = [] }],
    } = spec.template.spec;
    expect(await kube.get(ServiceAccounts, { namespace, name: serviceAccountName })).toBeDefined();
    for (const { name, key } of env.flatMap(({ valueFrom }) => valueFrom?.secretKeyRef ?? []))
      expect((await kube.get(Secrets, { namespace, name })).data).toHaveProperty([key]);

    const user = { ...sandbox.admin, as: `system:serviceaccount:${namespace}:${serviceAccountName}` };
    const own = await connectKube(await writeKubeconfig(workspace.path(`job-${metadata.uid}`), user));
    const type = (operator === 'v1' ? BR_V1 : BR_V2)[`${owner.kind.toLowerCase()}s`];
    const object = (await own.list(type, { namespace })).find((each) => each.metadata.uid === owner.uid);
    if (!object) return;
    // A real pod starts long after the operator has said that it made the Job.
    expect(object.status?.conditions?.length).toBeGreaterThan(0);
    if (args.includes('--subcommand=log-start')) await storeLogTask(databaseIn(namespace), owner.name);
    const [phases, more] = outcomeOf(args, object, br.failing.has(namespace));
    const conditions = [
      ...object.status.conditions.filter(({ type }) => !phases.includes(type)),
      ...phases.map((each) => condition(each, each === 'Failed' ? 'stand-in: AccessDenied' : '')),
    ];
    const status = { ...object.status, ...more, conditions, phase: phases.at(-1) };
    await own.replace(type, { ...object, status }, operator === 'v2' ? 'status' : undefined);

    const now = new Date().toISOString();
    const ended = { startTime: now, completionTime: now, succeeded: 1 };
    const done = ['SuccessCriteriaMet', 'Complete'].map((each) => condition(each));
    await kube.patch(Jobs, metadata, { status: { ...ended, conditions: done } }, 'status');
  }

  void react(kube, Jobs, { signal: workspace.signal }, (job, deleted) => {
    if (deleted || begun.has(job.metadata.uid)) return;
    begun.add(job.metadata.uid);
    br.jobs.push(job);
    const attempt = () =>
      run(job)
        .catch(unlessAbsent)
        .catch((error) => {
          br.problems.push(`${job.metadata.namespace}/${job.metadata.name}: ${error.message}`);
          throw error;
        });
    setTimeout(() => void persist(attempt, workspace.signal).catch(() => undefined), 1_000);
  });
  return br;
}
