/** Detects that etcd was restored from a backup. The API server gives no sign: a watch goes on, or stays silent. */
import type { ResourceType } from '../../domain/kubernetes.ts';
import type { Position } from '../position.ts';
import { PAGE_SIZE, type Kube, type Selection } from './client.ts';
import { retrying, toKeepPlace } from './retry.ts';
import { hasCode } from './transport.ts';

/** An aggregated API may have versions that are not numbers, and so have no order. */
function isNewer(version: string, than: string): boolean {
  return [version, than].every((each) => /^\d+$/.test(each)) && BigInt(version) > BigInt(than);
}

export class RestoreChecks {
  constructor(
    private readonly kube: Kube,
    private readonly type: ResourceType,
    private readonly selection: Selection,
    private readonly signal: AbortSignal,
  ) {}

  /** Whether etcd has yet to reach `version`. The check reads one object's metadata. */
  async isBehind(version: string): Promise<boolean> {
    return isNewer(version, await this.#storeVersion());
  }

  /** Whether a watch may resume from `position`. The check reads every object's metadata. */
  async canResume(position: Position): Promise<boolean> {
    if (await this.isBehind(position.version)) return false;
    return position.matches(this.#contentAt(position.version)).catch((error: unknown) => {
      // The server no longer has that version, or cannot list at a given version.
      if (hasCode(error, 400, 410, 422, 500, 504)) return false;
      throw error;
    });
  }

  /** Whether the API server's cache, which feeds every watch, holds data that etcd lacks. `listed` is a fresh list. */
  async isCacheWrong(listed: Position): Promise<boolean> {
    const cached = await this.kube.listMetadata(this.type, this.selection, { resourceVersion: '0' });
    const stored = await this.#storeVersion();
    return (
      isNewer(cached.metadata.resourceVersion, stored) ||
      cached.items.some(({ metadata: { uid, resourceVersion } }) =>
        isNewer(resourceVersion, listed.version)
          ? isNewer(resourceVersion, stored)
          : !listed.has(uid, resourceVersion),
      )
    );
  }

  async #storeVersion(): Promise<string> {
    // A label selector would make the server search for a match. The field selector stays, as RBAC may require it.
    const selection = { ...this.selection, labelSelector: undefined };
    return (await this.kube.listMetadata(this.type, selection, { limit: 1 })).metadata.resourceVersion;
  }

  async *#contentAt(resourceVersion: string): AsyncIterable<[string, string]> {
    const first = { resourceVersion, resourceVersionMatch: 'Exact', limit: PAGE_SIZE };
    let page = await this.kube.listMetadata(this.type, this.selection, first);
    for (;;) {
      for (const { metadata } of page.items) yield [metadata.uid, metadata.resourceVersion];
      const next = { continue: page.metadata.continue, limit: PAGE_SIZE };
      if (!next.continue) return;
      page = await retrying(toKeepPlace, this.signal, () =>
        this.kube.listMetadata(this.type, this.selection, next),
      );
    }
  }
}
