import { randomUUID } from 'node:crypto';
import getPort from 'get-port';
import { Temporal } from '../clients/temporal/connection.ts';
import type { Daemon } from './daemon.ts';
import { findProgram, GO_TUNING } from './programs.ts';
import { freePort, LOOPBACK, type Workspace } from './workspace.ts';

const TUNED = {
  // These four settings make passes quicker.
  'history.transferProcessorMaxPollRPS': 1000,
  'system.enableActivityEagerExecution': true,
  'matching.numTaskqueueReadPartitions': 1,
  'matching.numTaskqueueWritePartitions': 1,
  // Without this, every timer and every retry of a step takes at least a second.
  'history.timerProcessorMaxTimeShift': '50ms',
};
const UNTUNED = {
  // A production server caches search attributes. By default the dev server reads them for every request.
  'system.forceSearchAttributesCacheRefreshOnRead': false,
  'system.enableActivityEagerExecution': false,
};
/** The sandbox contacts nothing outside this machine. */
const OFFLINE = { 'frontend.enableServerVersionCheck': false };

export interface TemporalServer {
  address: string;
  uiUrl: string;
  dbFile: string;
  daemon: Daemon;
}

export interface TemporalOptions {
  port?: number;
  metricsPort?: number;
  /** The SQLite file that holds the server's state. The default is a new, empty file. */
  dbFile?: string;
  /** Behaves as a production server does by default: slower, and with cached search attributes. */
  untuned?: boolean;
  /** Further dynamic configuration. */
  settings?: Record<string, unknown>;
}

/** The dev server's default offset of the UI port. `pawl describe` assumes it when it links to the UI. */
const UI_PORT_OFFSET = 1000;

async function freeTemporalPort(): Promise<number> {
  for (;;) {
    const port = await freePort();
    const uiPort = port + UI_PORT_OFFSET;
    if ((await getPort({ host: LOOPBACK, port: uiPort })) === uiPort) return port;
  }
}

/** Temporal's dev server with its UI. */
export async function startTemporal(
  workspace: Workspace,
  options: TemporalOptions = {},
): Promise<TemporalServer> {
  const program = await findProgram('temporal', workspace.signal);
  const port = options.port ?? (await freeTemporalPort());
  const uiPort = port + UI_PORT_OFFSET;
  const dbFile = options.dbFile ?? workspace.path(`temporal-${randomUUID()}.db`);
  const dynamicConfig = Object.entries({
    ...(options.untuned ? UNTUNED : TUNED),
    ...options.settings,
    ...OFFLINE,
  });
  const daemon = workspace.start(
    'temporal',
    [
      ...[program, 'server', 'start-dev', '--disable-config-env', '--disable-config-file'],
      ...[`--ip=${LOOPBACK}`, `--port=${port}`, `--ui-port=${uiPort}`],
      ...(options.metricsPort ? [`--metrics-port=${options.metricsPort}`] : []),
      `--db-filename=${dbFile}`,
      ...['--sqlite-pragma=journal_mode=WAL', '--sqlite-pragma=synchronous=NORMAL'],
      ...dynamicConfig.map(([key, value]) => `--dynamic-config-value=${key}=${JSON.stringify(value)}`),
    ],
    { ...GO_TUNING, TEMPORAL_VERSION_CHECK_DISABLED: '1' },
  );

  const address = `${LOOPBACK}:${port}`;
  const temporal = new Temporal({ namespace: 'default', connection: { address } });
  const answers = (): Promise<object> => temporal.call(({ workflow }) => workflow.count(), 2_000);
  await daemon.until(answers, workspace.signal).finally(() => temporal.close());
  return { address, uiUrl: `http://${LOOPBACK}:${uiPort}`, dbFile, daemon };
}
