/** What an author gives to `crashTest`. */
import type { Kube } from '../../clients/kubernetes/client.ts';
import type { Key, ResourceType } from '../../domain/kubernetes.ts';

/** What a user does with one resource, and which faults to inject meanwhile. Only `copy` is required. */
export interface Scenario {
  /**
   * Describes one copy of the scenario. Several copies run side by side, each with its own fault. A write counts as a
   * copy's if it holds `id`, so put `id` in the resource's name.
   */
  copy(id: string, kube: Kube): Copy | Promise<Copy>;
  /** The controller's settings, as a person would type them. */
  settings?: Record<string, string>;
  /** Faults by name, or "all". The default is a crash, a lost reply, a late write, a frozen worker and a lost Temporal. */
  faults?: string[] | 'all';
  /** Runs only the cases whose "fault: place" matches. The variable `FAULT_CASES` does the same with plain text. */
  only?: RegExp;
  /** Runs at most this many cases of each fault. */
  sample?: number;
  /** Chooses the places of faults that do not strike every write. The default is `FAULT_SEED`, or else 1. */
  seed?: number;
  /** How many copies can be under way at once, 8 by default. With 1, every write counts as that copy's. */
  lanes?: number;
  /** How many writes may be struck in one copy, far apart. The default is 1, which is slow for a long life. */
  strikes?: number;
  /** How long each wait may take. The default is 90 s. */
  patienceMs?: number;
  /** The writes at which the slow faults strike. The default is each write of the last act, except status and Events. */
  keyWrites?: KeyWrite[];
  /**
   * Creates that can carry no precondition. Nothing would learn of one that landed after its resource had gone, so
   * when they are late, they land just before the removal, or before its first write that matches `landBefore`.
   */
  unconditional?: { writes: RegExp; landBefore?: RegExp };
  /** Is given a line as each fault ends. The default prints it. */
  log?: (line: string) => void;
}

/** The first write of an act that matches. The act cannot be done without it, and is the last act or the removal. */
export interface KeyWrite {
  act: string;
  write: RegExp;
}

/** Something that a user does. Give `spec` or `do`. */
export interface Act {
  name: string;
  /** Creates the resource with this spec, or merges it into the spec. */
  spec?: object;
  /** Must not wait for Pawl, which may be down. */
  do?: () => Promise<unknown>;
  /** Throws until Pawl has done what follows. The default waits until the resource is Ready at its generation. */
  done?: () => unknown;
}

interface ResourceRef {
  type: ResourceType;
  key: Key;
}

/** One resource's life. */
export interface Copy {
  resource: ResourceRef;
  /** The first act creates the resource. After the removal, the acts may be played again under the same names. */
  acts: Act[];
  /**
   * What must never happen, in words, each with a check that returns whether it has. Text or a list of texts also
   * means yes, and is shown. Checks run several times a second, so record a briefer event from a watch.
   */
  never?: Record<string, () => unknown>;
  /**
   * What else must be as in a run with no fault, after the acts and after the removal, with `id` blanked. The
   * workflow's state and the names of owned objects are always compared.
   */
  state?: () => unknown;
  /** Deletes the resource, at any moment after the first act's `do`. The default deletes it and waits until it is gone. */
  removal?: Act;
  /** Workflow ids without the cluster name, if the resource's own is not the only one. They need not be running. */
  workflows?: string[];
  /** By top-level field of the spec. Each is set to its values in turn, removed, and put back as it was. */
  edits?: Record<string, unknown[]>;
  /** Fields that make a spec invalid or impossible to carry out. */
  bad?: object[];
  /** Edited in place of `resource`. All copies share it, so one at a time edits it. */
  configuration?: ResourceRef;
  /** A namespace to delete, and which of the two end states must follow. */
  namespace?: { name: string; leaves: 'settled' | 'removed' };
  /** More text by which a write is known as this copy's, such as ids that a cloud has made up. It is blanked in writes' names. */
  aliases?: () => string[];
  /** Called when etcd is backed up. The result is called after the restore, to put back what the copy itself remembers. */
  backUp?: () => () => unknown;
  /** Clears away what is left, also after a failure. */
  close?: () => unknown;
}

/** What a crash test that passed has found. */
export interface CrashReport {
  /** How often each fault was injected. */
  injected: Record<string, number>;
  /** The writes of a pass that has nothing to do. A controller that reads before it writes has none. */
  resting: string[];
}
