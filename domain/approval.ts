/** An approval is stored on the resource, as the id of the one gate that it opens. */
import { shortHash } from './identity.ts';
import type { KubeObject } from './kubernetes.ts';
import type { Happening } from './timeline.ts';

const APPROVED = 'pawl.dev/approved';
const APPROVED_BY = `${APPROVED}-by`;

/** A place at which a pass waits for a person. */
export interface Gate {
  /** Completes "Awaits approval to ...", as in "drop the old tables". */
  action: string;
  /** Says which version of the work this is. A gate with another revision or action needs another approval. */
  revision: string;
}

/** With the uid in it, an approval that was copied from a manifest opens nothing on a new resource. */
export function gateId({ metadata }: KubeObject, { action, revision }: Gate): string {
  return shortHash(JSON.stringify([metadata.uid, action, revision]));
}

export function approvalOf({
  metadata: { annotations },
}: KubeObject): { gate: string; by?: string } | undefined {
  const gate = annotations?.[APPROVED];
  return gate ? { gate, by: annotations[APPROVED_BY] } : undefined;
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
