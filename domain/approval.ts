/** An approval is stored as the id of the gate that it opens: on the resource, or for a virtual one in an `Approval`. */
import * as z from 'zod';
import { shortHash } from './identity.ts';
import type { KubeObject } from './kubernetes.ts';
import { defineResource } from './resource.ts';
import type { Happening } from './timeline.ts';

const APPROVED = 'pawl.dev/approved';
const APPROVED_BY = `${APPROVED}-by`;

/** Holds the last approval of a virtual resource. A controller whose virtual kind has gates lists it in `crds`. */
export const Approvals = defineResource({
  apiVersion: 'pawl.dev/v1alpha1',
  kind: 'Approval',
  scope: 'Cluster',
  description: 'Lets a resource that has no object of its own go on past one gate.',
  spec: z.object({
    gate: z.string().describe('The id of the gate, as "pawl describe" shows it.'),
    by: z.string().describe('Who approved.').optional(),
  }),
  columns: [{ name: 'By', type: 'string', jsonPath: '.spec.by' }],
});

/** A place at which a pass waits for a person. */
export interface Gate {
  /** Completes "Awaits approval to ...", as in "drop the old tables". */
  action: string;
  /** Says which version of the work this is. A gate with another revision or action needs another approval. */
  revision: string;
}

const MAX_PASSED = 20;

/**
 * The id that opens this gate: a hash of the revision, and one of each action that it allows. It also lists the gates of
 * this revision that `approved` has opened, so that a pass can go through several. With the uid in it, an approval
 * that was copied from a manifest opens nothing on a new resource.
 */
export function gateId({ metadata }: KubeObject, { action, revision }: Gate, approved = ''): string {
  const own = shortHash(JSON.stringify([metadata.uid, revision]));
  const [of, ...actions] = approved.split('-');
  const passed = of === own ? actions : [];
  const wanted = shortHash(action).slice(0, 8);
  return passed.includes(wanted) ? approved : [own, ...passed.slice(-MAX_PASSED), wanted].join('-');
}

export function approvalOf({
  metadata: { annotations },
}: KubeObject): { gate: string; by?: string } | undefined {
  const gate = annotations?.[APPROVED];
  return gate ? { gate, by: annotations[APPROVED_BY] } : undefined;
}

/** How `pawl history` and `pawl changes` name an approval that started a pass. */
export function approvalCause(by = 'annotation'): string {
  return `an approval by ${by}`;
}

/** The metadata of a merge patch that stores an approval. */
export function approvalPatch(gate: string, by: string): { annotations: Record<string, string> } {
  return { annotations: { [APPROVED]: gate, [APPROVED_BY]: by } };
}

/** Who sent the run's last `approve` signal. */
export function lastApprover(run: Happening[]): string | undefined {
  return run
    .flatMap((event) => (event.type === 'signal' && event.name === 'approve' ? event.from : []))
    .at(-1);
}
