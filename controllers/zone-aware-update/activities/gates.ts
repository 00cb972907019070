/** A gate is an alarm or a query that can pause a rollout. A gate that cannot be checked counts as closed. */
import { messageOf, oneLine, withDeadline } from 'pawl';
import { Alarms } from '../clients/cloudwatch.ts';
import { returnsSeries } from '../clients/prometheus.ts';
import { PAUSE_QUERY_ANNOTATION } from '../domain/resource.ts';
import type { UpdateFacts } from '../domain/snapshot.ts';

const GATE_TIMEOUT_MS = 10_000;

export interface Pause {
  cause: 'Paused' | 'GateUnanswered';
  reason: string;
}

export interface Gate {
  id: string;
  name: string;
  closedWhen: string;
  isClosed(signal: AbortSignal): Promise<boolean>;
}

export class Gates {
  readonly #alarms = new Alarms();

  constructor(private readonly prometheusUrl: string | undefined) {}

  of({ spec, pauseQuery }: UpdateFacts): Gate[] {
    const gates: Gate[] = [];
    const alarm = spec.pauseRolloutAlarm;
    if (alarm && !spec.ignoreAlarm) {
      gates.push({
        id: `alarm ${alarm}`,
        name: `CloudWatch alarm ${oneLine(alarm)}`,
        closedWhen: 'is in ALARM',
        isClosed: (signal) => this.#alarms.isFiring(alarm, signal),
      });
    }
    if (pauseQuery) {
      gates.push({
        id: `query ${pauseQuery}`,
        name: `the query in ${PAUSE_QUERY_ANNOTATION}`,
        closedWhen: 'returns a series',
        isClosed: async (signal) => {
          if (!this.prometheusUrl) throw new Error('the worker has no --rollout-prometheus-url');
          return returnsSeries(this.prometheusUrl, pauseQuery, signal);
        },
      });
    }
    return gates;
  }
}

/** Why the first closed gate is closed, or nothing if all are open. */
export async function findPause(gates: Gate[], signal: AbortSignal): Promise<Pause | undefined> {
  const pauses = await Promise.all(
    gates.map(async (gate): Promise<Pause | undefined> => {
      try {
        const closed = await withDeadline(signal, GATE_TIMEOUT_MS, (soon) => gate.isClosed(soon));
        return closed ? { cause: 'Paused', reason: `Paused: ${gate.name} ${gate.closedWhen}` } : undefined;
      } catch (error) {
        signal.throwIfAborted();
        return {
          cause: 'GateUnanswered',
          reason: `Paused: ${gate.name} cannot be checked: ${messageOf(error)}`,
        };
      }
    }),
  );
  return pauses.find(Boolean);
}
