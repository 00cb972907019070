import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import type { Daemon } from './daemon.ts';
import type { Workspace } from './workspace.ts';

/** The value of a flag that was given as `--name=value`. */
export function flagOf({ options }: Daemon, name: string): string {
  return options.command.find((each) => each.startsWith(`--${name}=`))?.slice(name.length + 3) ?? '';
}

/** Resolves to a function that restores the data folder of this etcd, which must be stopped by then. */
export async function saveEtcdSnapshot(
  workspace: Workspace,
  etcd: Daemon,
  credentials: string[] = [],
): Promise<() => Promise<void>> {
  const etcdctl = (...args: string[]): Promise<unknown> =>
    promisify(execFile)(join(dirname(etcd.options.command[0] ?? ''), 'etcdctl'), args);
  const file = workspace.path(`etcd-${randomUUID()}.snapshot`);
  await etcdctl(
    `--endpoints=${flagOf(etcd, 'listen-client-urls')}`,
    ...credentials,
    'snapshot',
    'save',
    file,
  );

  return async () => {
    await rm(flagOf(etcd, 'data-dir'), { recursive: true });
    const flags = ['data-dir', 'initial-cluster', 'initial-advertise-peer-urls'];
    await etcdctl('snapshot', 'restore', file, ...flags.map((name) => `--${name}=${flagOf(etcd, name)}`));
  };
}
