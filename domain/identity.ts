import { createHash } from 'node:crypto';
import { keyText, type Key } from './kubernetes.ts';

/** Temporal accepts longer ids, but its SQL stores do not. */
const MAX_ID_LENGTH = 255;

/** The first 16 hex digits of the text's SHA-256. */
export function shortHash(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 16);
}

function inCluster(clusterName: string, name: string): string {
  return clusterName ? `${clusterName}/${name}` : name;
}

/** `text`, or if it is longer than `max`, its start and a hash of the whole. */
export function fit(text: string, max: number): string {
  if (text.length <= max) return text;
  const suffix = `-${shortHash(text)}`;
  return text.slice(0, max - suffix.length) + suffix;
}

export function workflowId(clusterName: string, kind: string, key: Key): string {
  const path = [kind.toLowerCase(), keyText(key)].filter(Boolean).join('/');
  return fit(inCluster(clusterName, path), MAX_ID_LENGTH);
}

/** A resource in logs and metrics. A singleton has no name but its kind's. */
export function resourceText(target: Key & { kind: string }): string {
  return keyText(target) || target.kind.toLowerCase();
}

/** "Site default/web". */
export function titleOf(kind: string, key: Key): string {
  return `${kind} ${keyText(key)}`.trimEnd();
}

/** The reverse of `taskQueue`, or nothing for a queue that is not Pawl's. */
export function queueOwner(queue: string): { clusterName: string; controllerName: string } | undefined {
  const [, clusterName = '', controllerName] = /^(?:([a-z\d-]+)\/)?pawl-([a-z\d-]+)$/.exec(queue) ?? [];
  return controllerName ? { clusterName, controllerName } : undefined;
}

export function taskQueue(clusterName: string, controllerName: string): string {
  return inCluster(clusterName, `pawl-${controllerName}`);
}
