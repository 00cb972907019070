/** A command that a controller adds to `pawl`. */
import type { Kube } from '../clients/kubernetes/client.ts';
import type { ResourceType } from '../domain/kubernetes.ts';
import type { Scope, Status } from '../domain/lifecycle.ts';
import type { Settings, Values } from '../domain/settings.ts';

/** One run of a command. `V` is the values of its settings. */
export interface Invocation<V> {
  settings: V;
  /** The values of `flags` by camel-case name, such as `metricsFile`. A flag that takes no value is `true`. */
  flags: Partial<Record<string, string | true>>;
  /** The value of `-o`. */
  output: 'json' | 'yaml' | 'wide' | undefined;
  /** The cluster that `--kubeconfig` and `--context` choose. */
  kube(): Promise<Kube>;
  /**
   * Asks the workflow of a cluster-scoped resource for its status, which is absent if no worker answers. It rejects
   * if there is no such workflow, or if the workflow belongs to another cluster. It needs `usesTemporal`.
   */
  workflow(type: ResourceType, name?: string): Promise<{ scope: Scope; status?: Status }>;
}

/** A subcommand that a controller adds to `pawl`. */
export interface Command<S extends Settings = Settings> {
  name: string;
  description: string;
  examples: string[];
  /** The choices for `-o`. */
  formats: NonNullable<Invocation<unknown>['output']>[];
  /** Read from flags, variables and the settings file, as a worker's are. */
  settings: S;
  /** Flags that only this command has, such as `'--metrics-file <file>'`, each with its help. */
  flags?: Record<string, string>;
  /** Adds `--cluster-name` and `--payload-codec`. */
  usesTemporal?: boolean;
  /** Import the command's code in here, so that the other commands start quickly. */
  run(invocation: Invocation<Values<S>>): Promise<void>;
}
