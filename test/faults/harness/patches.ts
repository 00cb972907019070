// Changes to the compiled package: an imagined next release, and the removal of each guard.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { packageRoot } from '../../../clients/package-root.ts';

/** Replaces text in a compiled file, given by its path under `dist/`. */
export type Patch = [file: string, from: string, to: string];

/** Half of the steps change their names, all change the shape of their results, and so does carried state. */
export const NEXT_RELEASE: Patch[] = [
  [
    'workflows/running-pass.js',
    '[this.#schedule(name,',
    "[this.#schedule(name.length % 2 ? name + 'Next' : name,",
  ],
  ['activities/runtime.js', '[\n        name,', "[\n        name.length % 2 ? name + 'Next' : name,"],
  [
    'activities/run-step.js',
    'seen: seenOf(step.resource), value }',
    'seen: seenOf(step.resource), value: { next: value } }',
  ],
  ['workflows/running-pass.js', 'return reply.value;', 'return reply.value?.next;'],
  ['workflows/running-pass.js', '{ value, uid:', '{ value: { next: value }, uid:'],
  ['workflows/running-pass.js', 'this.state.memory?.value;', 'this.state.memory?.value.next;'],
  ['workflows/lifecycle.js', 'carried?.version === 1', 'carried?.version === 2'],
  ['workflows/lifecycle.js', '{ version: 1,', '{ version: 2,'],
];

export const WITHOUT = {
  fence: [
    ['activities/fence.js', 'const door = { permit };', 'const door = { permit: async () => {} };'],
    // A cancellation or a request timeout could stop a thawed worker before it writes, and hide the missing fence.
    ['activities/fence.js', "signal.addEventListener('abort', follow);", ''],
    ['clients/kubernetes/client.js', 'REQUEST_TIMEOUT_MS = 20_000', 'REQUEST_TIMEOUT_MS = 3_600_000'],
  ],
  deletionUid: [['clients/kubernetes/client.js', 'preconditions: { uid: key.uid }, ', '']],
  evictionUid: [['clients/kubernetes/client.js', 'deleteOptions: { preconditions: { uid } },', '']],
  banOnAwsRetries: [['controllers/cluster/clients/aws.js', 'maxAttempts: 1', 'maxAttempts: 3']],
  blockPreconditions: [
    [
      'controllers/calico-node/clients/kubernetes-datastore.js',
      'this.kube.deleteUnchanged(resourceOf(kind, this.group), last)',
      'this.kube.delete(resourceOf(kind, this.group), { name: last.metadata.name })',
    ],
  ],
} satisfies Record<string, Patch[]>;

/** The new text of each file that the patches change. Throws unless each patch fits in exactly one place. */
export function patchedFiles(patches: Patch[]) {
  const files = new Map<string, string>();
  for (const [file, from, to] of patches) {
    const parts = (files.get(file) ?? readFileSync(join(packageRoot, 'dist', file), 'utf8')).split(from);
    if (parts.length !== 2) throw new Error(`dist/${file} holds this ${parts.length - 1} times: ${from}`);
    files.set(file, parts.join(to));
  }
  return files;
}
