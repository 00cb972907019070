import { Runtime, type Logger as SdkLogger, type LogLevel, type LogMetadata } from '@temporalio/worker';
import getPort from 'get-port';
import type { Logger } from '../clients/log.ts';
import { messageOf } from '../domain/errors.ts';

/** Sets up the Temporal SDK's process-wide runtime before any worker exists. Returns a reader of its metrics. */
export async function installSdkRuntime(log: Logger): Promise<() => Promise<string>> {
  function write(
    level: LogLevel,
    message: string,
    { workflowId, error, sdkComponent }: LogMetadata = {},
  ): void {
    // Pawl logs failed steps itself, and the SDK's routine lines are noise to an operator.
    const matters = (level === 'WARN' || level === 'ERROR') && message !== 'Activity failed';
    const fields: LogMetadata = { sdk: sdkComponent as unknown, workflow: workflowId as unknown };
    if (error) fields.error = messageOf(error);
    log[matters ? 'warn' : 'debug'](fields, messageOf(message));
  }
  const at = (level: LogLevel) => (message: string, meta?: LogMetadata) => write(level, message, meta);
  const logger: SdkLogger = {
    log: write,
    trace: () => undefined,
    debug: () => undefined,
    info: at('INFO'),
    warn: at('WARN'),
    error: at('ERROR'),
  };
  // The SDK's native core can only serve its metrics itself, so it does on loopback and /metrics relays them.
  const bindAddress = `127.0.0.1:${await getPort({ host: '127.0.0.1' })}`;
  Runtime.install({
    logger,
    // The process stops its watcher and workers together.
    shutdownSignals: [],
    telemetryOptions: {
      logging: { filter: { core: 'WARN', other: 'ERROR' }, forward: {} },
      metrics: {
        prometheus: {
          bindAddress,
          countersTotalSuffix: true,
          unitSuffix: true,
          useSecondsForDurations: true,
        },
      },
    },
  });
  return async () =>
    (await fetch(`http://${bindAddress}/metrics`, { signal: AbortSignal.timeout(5_000) })).text();
}
