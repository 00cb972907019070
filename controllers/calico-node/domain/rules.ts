/** The cluster-wide facts that every decision depends on. */
import type { Configuration } from './configuration.ts';
import { compilePolicy, type EndpointRules } from './endpoints.ts';
import type { CalicoNode } from './node.ts';
import { OURS, type Ownership } from './ownership.ts';
import type { Place } from './place.ts';
import { DEFAULT, field, type Stored } from './resource.ts';

export interface Rules extends Configuration {
  /** Calico has run in this cluster. Its CRDs alone do not show that. */
  installed: boolean;
  /** Why IPAM data must not be judged or changed just now. */
  paused?: string;
  ownership: Ownership;
  /** etcd has no owner record, and nothing else keeps Pawl from writing. */
  mayRecordOwner: boolean;
  cooldownMs: number;
  endpointRules?: EndpointRules;
}

interface Information {
  paused?: string;
}

export function readInformation({ spec, problem }: Stored): Information {
  if (problem) return { paused: `ClusterInformation ${DEFAULT} is corrupt` };
  const ready = field(spec, 'datastoreReady') !== false;
  return ready ? {} : { paused: `ClusterInformation ${DEFAULT} has datastoreReady: false` };
}

export function readCooldownMs({ spec }: Stored): number {
  const seconds = field(spec, 'ipCooldownSeconds');
  return typeof seconds === 'number' && seconds > 0 ? seconds * 1000 : 0;
}

export function rulesOf(
  configuration: Configuration,
  information: Information | undefined,
  cooldownMs = 0,
  ownership = OURS,
  hold?: Place['hold'],
): Rules {
  const { readOnly, etcd, missing, problems } = configuration;
  // A lock on the CRDs may be the start of a migration, so it stops every write. Felix is paused by it in any case.
  const barred =
    ownership.is === 'ours' ? (hold?.why ?? (etcd ? undefined : information?.paused)) : ownership.why;
  const paused = information ? information.paused : `ClusterInformation ${DEFAULT} does not exist`;
  return {
    ...configuration,
    cooldownMs,
    ownership,
    ...(barred && { readOnly: readOnly ?? barred, status: undefined, compactionMs: 0 }),
    problems: hold?.stuck ? [hold.why, ...problems] : problems,
    mayRecordOwner: ownership.is === 'unproven' && !readOnly,
    installed: information !== undefined || !missing,
    paused: hold?.why ?? paused,
    endpointRules: configuration.endpoints && compilePolicy(configuration.endpoints),
  };
}

/** The names of the automatic host endpoints that a node should have. */
export function wantedEndpoints({ endpointRules }: Rules, node: CalicoNode | undefined): string[] {
  return [...((node && endpointRules?.wanted(node).keys()) ?? [])];
}
