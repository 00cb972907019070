// A kubelet that really runs the pods of some images, each as a confined process with its arguments, environment,
// mounts, token, user, read-only root and probes. It applies no resource limit, seccomp profile or file ownership.
import { readFileSync } from 'node:fs';
import { Pods } from '../../../domain/kubernetes.ts';
import { react } from '../../../sandbox/react.ts';
import { kube, podClaims, sandbox, workspace } from '../../support/stack.ts';
import type { Image } from './container.ts';
import type { Reach } from './network.ts';
import { RunningPod } from './running-pod.ts';

/**
 * Runs every pod on the file's sandbox whose first image is in `images`, by its full name or by its name without a tag.
 * A pod reaches the API server and `reach`, and nothing else. Returns a list that gains each pod as it starts.
 */
export function runContainers(images: Record<string, Image>, reach: Reach = []) {
  const imageOf = (name: string) => images[name] ?? images[name.replace(/(:[^/@]+)?(@.+)?$/, '')];
  const claims = (pod) => Boolean(imageOf(pod.spec.containers[0].image));
  const { server, caFile } = sandbox.admin;
  const site = { workspace, kube, server, authority: readFileSync(caFile), imageOf, reach };
  const pods: RunningPod[] = [];
  podClaims.push(claims);

  void react(kube, Pods, { signal: workspace.signal }, (pod, deleted) => {
    if (!pod.spec.nodeName || !claims(pod)) return;
    const { uid, deletionTimestamp, deletionGracePeriodSeconds = 0 } = pod.metadata;
    let running = pods.find((each) => each.pod.metadata.uid === uid);
    if (!running) pods.push((running = new RunningPod(site, pod)));
    if (deleted || deletionTimestamp) void running.end(deletionGracePeriodSeconds);
  });
  return pods;
}
