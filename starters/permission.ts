import type { ResourceType } from '../domain/kubernetes.ts';

/** Something that a process must be allowed to do. It becomes a rule of that process's role. */
export interface Permission {
  type: ResourceType;
  subresource?: string;
  verbs: string[];
  /** Only this object. */
  name?: string;
  /** Needed only in a cluster that serves the kind. */
  ifServed?: boolean;
  /** Needed in all namespaces, even when `--namespace` limits the controller's resources to one. */
  everyNamespace?: boolean;
}
