/** Finds the real programs that the sandbox runs, and installs any that are missing. */
import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import envPaths from 'env-paths';
import { lock } from 'proper-lockfile';
import which from 'which';
import { packageRoot } from '../clients/package-root.ts';
import { readYamlFile } from '../clients/yaml-file.ts';
import { messageOf } from '../domain/errors.ts';

/** The conda-forge package that holds each program. `environment.yml` pins their versions. */
const PACKAGES = {
  etcd: 'etcd',
  'kube-apiserver': 'kubernetes-server',
  'kube-controller-manager': 'kubernetes-server',
  'kube-scheduler': 'kubernetes-server',
  kubectl: 'kubernetes-client',
  temporal: 'temporalio-cli',
  moto_server: 'moto',
  prometheus: 'prometheus',
  helm: 'kubernetes-helm',
  'docker-compose': 'docker-compose',
  node: 'nodejs',
  postgres: 'postgresql',
};

const CONDA_FORGE_ONLY = ['--override-channels', '-c', 'conda-forge'];

export type Program = keyof typeof PACKAGES;

/** The program on `PATH`, or else a copy in the user's cache folder, which is installed on first use. */
export async function findProgram(program: Program, signal?: AbortSignal): Promise<string> {
  return (await which(program, { nothrow: true })) ?? installProgram(program, signal);
}

/** The version that `environment.yml` pins, whatever is on `PATH`. */
export async function installProgram(program: Program, signal?: AbortSignal): Promise<string> {
  const { dependencies } = (await readYamlFile('file', join(packageRoot, 'environment.yml'), 1)) as {
    dependencies: string[];
  };
  const pinned = dependencies.find((entry) => entry.startsWith(`${PACKAGES[program]}=`)) ?? PACKAGES[program];
  const prefix = join(envPaths('pawl', { suffix: '' }).cache, pinned.replace('=', '-'));
  const path = join(prefix, 'bin', program);
  // A conda prefix cannot be built elsewhere and moved into place, so this file shows that an install finished.
  const complete = join(prefix, '.complete');
  if (existsSync(complete)) return path;

  const installers = await Promise.all(
    ['micromamba', 'mamba', 'conda'].map((name) => which(name, { nothrow: true })),
  );
  const installer = installers.find(Boolean);
  if (!installer) {
    throw new Error(
      `${program} is not on PATH: install micromamba (https://mamba.readthedocs.io) and Pawl will fetch it, ` +
        `or install ${pinned} yourself`,
    );
  }

  await mkdir(dirname(prefix), { recursive: true });
  const release = await lock(prefix, {
    realpath: false,
    retries: { retries: 900, factor: 1, minTimeout: 1000 },
  });
  try {
    if (existsSync(complete)) return path;
    process.stderr.write(`Installing ${pinned} from conda-forge into ${prefix}\n`);
    await rm(prefix, { recursive: true, force: true });
    const args = ['create', '--yes', '--quiet', '--prefix', prefix, ...CONDA_FORGE_ONLY, pinned];
    await promisify(execFile)(installer, args, { signal }).catch((error: unknown) => {
      const detail = messageOf((error as { stderr?: string }).stderr || error);
      throw new Error(`cannot install ${pinned} (without it, try "pawl dev --kubeconfig"): ${detail}`);
    });
    await writeFile(complete, '');
    return path;
  } finally {
    await release();
  }
}

/** Makes Go programs collect garbage less often. They use more memory, and Temporal uses about a quarter less CPU. */
export const GO_TUNING = { GOGC: '300' };
