/**
 * A door with writes switched off. A write to Kubernetes is listed and seems to succeed, so the work goes on as it would
 * afterwards. Any other write is listed and fails, because its result cannot be known.
 */
import { PermanentError } from '../domain/errors.ts';
import { fieldChanges, type FieldChange } from '../domain/field-changes.ts';
import { changeOf, safely, type Change } from '../domain/writes.ts';
import { behindDoor, type Door } from './door.ts';
import { jsonText, parseJson } from './json.ts';
import { changeBy } from './kubernetes/changes.ts';
import { Overlay, type Reader } from './kubernetes/overlay.ts';
import type { Call } from './kubernetes/transport.ts';
import { stillKeepingSecrets } from './secrets.ts';

export interface PlannedWrite extends Change {
  /** What the write is part of, such as a step's summary. */
  step: string;
  fields?: FieldChange[];
}

/**
 * Collects the writes that some work would make, and sends none of them.
 *
 * @example
 * const plan = new Plan();
 * await plan.run('make the lock', () => step.kube.create(ConfigMaps, { metadata: { namespace: 'db', name: 'lock' } }));
 * step.log.info({ writes: plan.writes }, 'would write');
 */
export class Plan {
  readonly writes: PlannedWrite[] = [];
  /** The description of the first write whose result cannot be known. */
  unknown?: string;
  readonly #clusters = new Map<string, Overlay>();

  /** Runs `work` with every client's writes switched off. Its reads see what earlier work of this plan would have written. */
  run<T>(step: string, work: (door: Door) => Promise<T>): Promise<T> {
    // Once a write has failed, `work` may be cleaning up after a failure that would not happen.
    let failure: Error | undefined;
    const door: Door = {
      permit: (description) => {
        const change = safely(changeOf(description));
        if (!failure) this.writes.push({ ...change, step });
        this.unknown ??= `${change.verb} ${change.object}`;
        return Promise.reject((failure ??= new PermanentError(`a plan does not ${description}`)));
      },
      pretend: async (server, kind, request, real) => {
        const overlay = this.#clusters.get(server) ?? new Overlay();
        this.#clusters.set(server, overlay);
        // Callers get copies, as they do from a server.
        const copy = <V>(value: V): V =>
          parseJson(jsonText(value ?? {}, request.lossless), request.lossless) as V;
        if (request.method === 'GET') return copy(await overlay.read(request, real));
        if (kind && !failure && Overlay.foresees(request))
          return copy(await this.#write(step, kind, overlay, { ...request, body: copy(request.body) }, real));
        const { verb = '', object = '' } = changeBy(kind, request, undefined) ?? {};
        return door.permit(`${verb} ${object}`);
      },
    };
    return stillKeepingSecrets(() => behindDoor(door, () => work(door)));
  }

  async #write(step: string, kind: string, overlay: Overlay, request: Call, real: Reader): Promise<unknown> {
    const { before, after } = await overlay.write(request, real);
    const change = changeBy(kind, request, { metadata: { name: (after ?? before)?.metadata.name } });
    if (change?.verb === 'delete' || change?.verb === 'evict') {
      if (!before?.metadata.deletionTimestamp) this.writes.push({ ...safely(change), step });
    } else if (change) {
      // An object goes with its last finalizer.
      const fields = fieldChanges(
        kind,
        before ?? {},
        after ?? { ...before, metadata: { ...before?.metadata, finalizers: undefined } },
      );
      const verb = before ? 'update' : 'create';
      if (!before || fields.length > 0) this.writes.push({ ...safely({ ...change, verb }), step, fields });
    }
    return after ?? before;
  }
}
