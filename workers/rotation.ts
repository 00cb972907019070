import { setTimeout as sleep } from 'node:timers/promises';
import { NativeConnection, type Worker } from '@temporalio/worker';
import { untilAborted } from '../clients/async.ts';
import type { TemporalConfig } from '../clients/temporal/connection.ts';
import { messageOf } from '../domain/errors.ts';
import type { Installation } from '../starters/installation.ts';

const CHECK_INTERVAL_MS = 1_000;

/** The workers' connection, and the options that it was made with. */
export interface Link {
  connection: NativeConnection;
  options: TemporalConfig['connection'];
}

export async function connect({ temporal }: Installation): Promise<Link> {
  const options = temporal.config.connection;
  return { options, connection: await NativeConnection.connect(options) };
}

/** Moves the workers to a new connection whenever Temporal's credentials are rotated. Running steps go on. */
export function followRotation(installation: Installation, link: Link, workers: Worker[]): Promise<void> {
  const { temporal, readiness, log, signal } = installation;

  async function reconnect(): Promise<void> {
    const next = await connect(installation);
    if (signal.aborted) return next.connection.close();
    const previous = link.connection;
    for (const worker of workers) worker.connection = next.connection;
    Object.assign(link, next);
    log.info('the workers now use Temporal’s rotated credentials');
    readiness.ok('worker');
    await previous.close();
  }

  return untilAborted(signal, async () => {
    await sleep(CHECK_INTERVAL_MS, undefined, { signal });
    if (temporal.config.connection === link.options) return;
    await reconnect().catch((error: unknown) =>
      readiness.degraded('worker', `cannot connect with Temporal’s rotated credentials: ${messageOf(error)}`),
    );
  });
}
