/** The tasks and what each needs. Workflows import this, so it uses nothing of Node's. */

import type { Gate } from 'pawl';

/** In the order of creation. Destruction runs in reverse. */
const GRAPH = {
  access: [],
  reuse: ['access'],
  namespace: ['access', 'reuse'],
  'security-group': ['access', 'reuse'],
  'kms-key': ['access', 'reuse'],
  storage: ['namespace', 'kms-key'],
  'priority-class': ['access'],
  'node-pools': ['access', 'reuse'],
  credentials: ['namespace'],
  // `database` waits only for a first certificate, so one that cannot be renewed holds no other change back.
  tls: ['namespace'],
  'pod-access': ['namespace'],
  // Not `node-pools`: it holds back only the replicas that need nodes.
  database: ['storage', 'priority-class', 'credentials', 'pod-access'],
  'disruption-budgets': ['namespace'],
  // It reads whatever `database` has applied, ready or not, so a held change does not hide PD's health.
  'pd-health': ['namespace'],
  'pd-settings': ['namespace'],
  'old-pools': ['node-pools'],
  'store-replacement': ['namespace'],
  restore: ['namespace'],
  backups: ['namespace', 'restore'],
  'last-backup': [],
  service: ['namespace', 'security-group', 'restore'],
  volumes: ['database', 'pd-health'],
} as const;

export type TaskName = keyof typeof GRAPH;
export const TASK_NAMES = Object.keys(GRAPH) as TaskName[];
export const NEEDS: Record<TaskName, readonly TaskName[]> = GRAPH;

export interface Wait {
  state: 'Waiting';
  cause: string;
  message: string;
  /** A person may end the wait by approving this. */
  gate?: Gate;
}

export interface Failure {
  state: 'Failed';
  cause: string;
  message: string;
  /** Trying again would not help. */
  permanent: boolean;
}

export interface Problem {
  reason: string;
  message: string;
}

export interface Health {
  /** Why SQL cannot be served. */
  outage?: Problem;
  /** Why Pawl cannot tell whether it can. */
  doubt?: Problem;
  /** What is missing, whether or not the rest can serve. */
  faults: Problem[];
}

/** Only `pd-health` gives `health`. A ready task gives `recheckAt` if it will have work then. */
export type Verdict = ({ state: 'Ready'; recheckAt?: number } | Wait | Failure) & { health?: Health };

/** Why a task's work could not be done in this pass, for the tasks that were tried. */
export type Obstacles = Partial<Record<TaskName, Wait | Failure>>;

export const READY: Verdict = { state: 'Ready' };

export function waitFor(cause: string, message: string): Wait {
  return { state: 'Waiting', cause, message };
}

export function failure(cause: string, message: string, permanent: boolean): Failure {
  return { state: 'Failed', cause, message, permanent };
}

/** The steps that write to the control plane before the tasks, or after them. */
export const CONTROL_STEPS = ['prepare', 'wake-network', 'begin-deletion', 'release'] as const;
export type ControlStep = (typeof CONTROL_STEPS)[number];

export const DIRECTIONS = ['ensure', 'destroy'] as const;
export type Direction = (typeof DIRECTIONS)[number];

/** A task that has work, or that could not be read. */
export interface Due {
  name: TaskName;
  /** What it is about to do, or why it could not be read. */
  message: string;
  writes: boolean;
}

/** What `inspect` found to do. An empty `tasks` asks for another check. Histories store these field names. */
export type Work = { chore: ControlStep } | { direction: Direction; generation?: number; tasks: Due[] };

/** For an error that has no cause of its own. */
export function taskFailure(message: string, permanent: boolean): Failure {
  return failure(permanent ? 'Refused' : 'TaskFailed', message, permanent);
}

/** The input of a task's step, which reads everything else again. */
export interface Ticket {
  /** The generation in which the task's needs were found ready. */
  generation?: number;
  passStartedAt: number;
  round: number;
}
