// All that a controller supplies to the fault harness.
import type { Key, ResourceType } from '../../../domain/kubernetes.ts';
import type { Installation } from '../../support/pawl.ts';
import type { Exchange, Proxy } from '../../support/proxies.ts';
import type { Patch } from './patches.ts';

export interface Scenario {
  /** How many copies can be under way at once. With 1, every write counts as that copy's. */
  lanes: number;
  /** How many of its writes the sweep may strike in one copy, far apart. Otherwise 1, which is slow for a long life. */
  strikes?: number;
  /** The few writes that matter most, at which the slow faults strike. Give two or more, and one in the last act. */
  keyWrites: KeyWrite[];
  /** Called once, on a sandbox that the file has to itself. */
  prepare(): Promise<Setting>;
  /**
   * Creates that can carry no precondition. Nothing would learn of one that landed after its resource had gone, so
   * when they are late, they land just before a late write of the removal.
   */
  unconditional?: { writes: RegExp; landBefore: RegExp };
  /** The names of faults that cannot happen to it. */
  immune?: string[];
  /** Guards whose removal the harness must notice. */
  guards: Guard[];
}

/** The first write of an act that matches. The act cannot be done without it, and is the last act or the removal. */
export interface KeyWrite {
  act: string;
  write: RegExp;
}

export interface Setting {
  /** Not started. The harness runs its watcher and worker, on a Temporal of their own. */
  installation: Installation;
  /** In front of the API server. */
  api: Proxy;
  /** In front of whatever else Pawl writes to. Without `nameWrite`, it is taken for another API server. */
  others?: { proxy: Proxy; nameWrite?: (exchange: Exchange) => string | undefined }[];
  /** Called once Pawl is running, before the first copy. */
  started?(): Promise<unknown>;
  /** Sets up one copy. A write is that copy's if its URL or body holds `id`, so put that in every name. */
  stage(id: string): Promise<Copy>;
}

/** Something that a user does. */
export interface Act {
  name: string;
  /** Must not wait for Pawl, which may be down. */
  do(): Promise<unknown>;
  /** Throws until Pawl has done what follows from it. */
  done(): unknown;
}

export interface Copy {
  /** The object that the harness edits, deletes and recreates. The first act creates it. */
  resource: { type: ResourceType; key: Key };
  /** Edited in place of `resource`. All copies share it, so one at a time edits it. */
  configuration?: Copy['resource'];
  /** They can be played again, under the same names, after `removal`. */
  acts: Act[];
  /** Deletes the resource. It may come at any moment after the first act's `do`. */
  removal: Act;
  /** Workflow ids, without the cluster name. They need not be running. */
  workflows: string[];
  /** Each breach of a safety rule so far, in words. It is asked now and then, so record from a watch. */
  brokenRules(): string[] | Promise<string[]>;
  /** What must be as in an undisturbed run, after the acts and after the removal. The harness blanks `id`. */
  state(): Promise<unknown>;
  /** By top-level field of the spec. Each is set to its values in turn, removed, and put back as it was. */
  edits: Record<string, unknown[]>;
  /** Fields of the CRD's spec that are not edited, and why. */
  fixed?: Record<string, string>;
  /** Fields that make a spec invalid or impossible to carry out. */
  bad: object[];
  /** A namespace to delete, and which of the two states must follow. */
  namespace?: { name: string; leaves: 'settled' | 'removed' };
  /** More text by which a write is known as this copy's, such as ids that a cloud has made up. It is blanked in writes' names. */
  marks?(): string[];
  /** Called when etcd is backed up. The result is called after the restore, to put back what the copy itself remembers. */
  backUp?(): () => unknown;
  /** Clears away what is left, also after a failure. */
  close?(): Promise<unknown>;
}

interface Guard {
  name: string;
  patch: Patch;
  /** The fault that must then break a rule, and a pattern for its cases that do. */
  fault: string;
  at: RegExp;
  /** What the harness must then complain of. */
  caught: RegExp;
}
