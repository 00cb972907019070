/** Why a pod is not ready, from its status. */
import type { Pod } from 'pawl';

interface ContainerStatus {
  name: string;
  ready?: boolean;
  state?: { waiting?: Stated; running?: object; terminated?: Stated };
  lastState?: { terminated?: Stated & { finishedAt?: string } };
}

interface Stated {
  reason?: string;
  message?: string;
  exitCode?: number;
}

export type PodWithContainers = Pod & {
  status?: { containerStatuses?: ContainerStatus[]; initContainerStatuses?: ContainerStatus[] };
};

export interface Trouble {
  /** Completes the pod's name. It stays the same while Kubernetes retries, and is absent during a normal start. */
  fault?: string;
  /** What Kubernetes says, and the command that shows more. */
  detail: string;
}

const STARTING = ['ContainerCreating', 'PodInitializing', 'CrashLoopBackOff'];

export function containersOf({ status }: PodWithContainers): ContainerStatus[] {
  return [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
}

export function troubleOf(pod: PodWithContainers): Trouble {
  const { namespace = '', name: podName } = pod.metadata;
  const describe = `kubectl describe pod -n ${namespace} ${podName}`;
  const logs = ({ name }: ContainerStatus): string => `kubectl logs -n ${namespace} ${podName} -c ${name}`;
  const said = ({ reason = '', message = '' }: Stated): string => (message || reason).slice(0, 300);

  const scheduled = pod.status?.conditions?.find(({ type }) => type === 'PodScheduled');
  if (scheduled?.status === 'False')
    return { fault: 'cannot be scheduled', detail: `${said(scheduled)}; see ${describe}` };

  const unready = containersOf(pod).filter(({ ready }) => !ready);
  for (const container of unready) {
    const { name, state: { waiting, terminated } = {}, lastState } = container;
    if (waiting?.reason && !STARTING.includes(waiting.reason)) {
      const fault = /Image/.test(waiting.reason) ? 'cannot pull its image' : 'cannot start a container';
      return { fault, detail: `container ${name}: ${said(waiting)} (${waiting.reason}); see ${describe}` };
    }
    const crash = terminated?.exitCode ? terminated : lastState?.terminated;
    if (crash || waiting?.reason === 'CrashLoopBackOff') {
      const how = [crash?.reason, crash && `exit code ${crash.exitCode ?? 0}`, waiting?.reason].filter(
        Boolean,
      );
      return {
        fault: 'has crashed',
        detail: `container ${name} has crashed (${how.join(', ')}); see ${logs(container)} --previous`,
      };
    }
  }
  const running = unready.find(({ state }) => state?.running);
  if (running) return { detail: `container ${running.name} runs, but is not ready; see ${logs(running)}` };
  return { detail: `it has not started, or its node does not report; see ${describe}` };
}
