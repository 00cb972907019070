import { randomUUID } from 'node:crypto';
import { dirname, join } from 'node:path';
import { findProgram } from './programs.ts';
import { withoutVariables } from './sandbox.ts';
import { freePort, LOOPBACK, type Workspace } from './workspace.ts';

/** PostgreSQL refuses to run as root, so root runs it in a user namespace. */
const UNPRIVILEGED =
  process.getuid?.() === 0 ? ['unshare', '--user', '--map-user=1000', '--map-group=1000', '--ipc'] : [];

/** Starts an empty PostgreSQL that asks for passwords, and returns its superuser's connection URL. */
export async function startPostgres(workspace: Workspace): Promise<string> {
  const program = await findProgram('postgres', workspace.signal);
  const [data, password, port] = [workspace.path(`postgres-${randomUUID()}`), randomUUID(), await freePort()];
  const start = (name: string, ...args: string[]): ReturnType<Workspace['start']> =>
    workspace.start(name, [...UNPRIVILEGED, join(dirname(program), name), '-D', data, ...args], {
      ...withoutVariables('PG'),
      LC_ALL: 'C',
    });

  const file = await workspace.write('postgres-password', password);
  const setUp = start(
    'initdb',
    '--username=postgres',
    `--pwfile=${file}`,
    '--auth=scram-sha-256',
    '--encoding=UTF8',
    '--no-sync',
  );
  if ((await setUp.exited) !== 0) await setUp.crashed();

  const settings = {
    port,
    listen_addresses: LOOPBACK,
    unix_socket_directories: '',
    fsync: 'off',
    dynamic_shared_memory_type: 'mmap',
  };
  const server = start('postgres', ...Object.entries(settings).map(([name, value]) => `--${name}=${value}`));
  await server.until(
    () => Promise.resolve(server.output.includes('ready to accept connections')),
    workspace.signal,
  );
  return `postgresql://postgres:${password}@${LOOPBACK}:${port}/postgres`;
}
