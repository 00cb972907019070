/** Runs a kubeconfig's `exec` plugin. client-node's runner sets no KUBERNETES_EXEC_INFO, and keeps a refused token. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { isatty } from 'node:tty';
import * as z from 'zod';
import { messageOf } from '../../domain/errors.ts';
import { withDeadline } from '../async.ts';
import { readJson } from '../read.ts';
import type { ClusterEntry, Exec } from './entries.ts';

/** Long enough for a person to log in. A limit is needed because every request waits for the plugin. */
const TIMEOUT_MS = 60_000;
const MAX_OUTPUT_MIB = 1;

const text = z.string().nullish();
const outputSchema = z.object({
  status: z
    .object({ token: text, clientCertificateData: text, clientKeyData: text, expirationTimestamp: text })
    .refine((status) => status.token || (status.clientCertificateData && status.clientKeyData)),
});
export type Issued = z.output<typeof outputSchema>['status'];

async function clusterInfo(cluster: ClusterEntry): Promise<object> {
  const { extensions, 'certificate-authority': file, ...rest } = cluster;
  return {
    ...rest,
    ...(file && { 'certificate-authority-data': await readFile(file, 'base64') }),
    config: extensions?.find(({ name }) => name === 'client.authentication.k8s.io/exec')?.extension,
  };
}

export class CredentialPlugin {
  #issued?: Issued;
  #running?: Promise<Issued>;

  constructor(
    private readonly exec: Exec,
    private readonly cluster: ClusterEntry,
  ) {}

  /** The last credential, until it expires or is refused. Concurrent callers share one run of the plugin. */
  async credential(): Promise<Issued> {
    const expired = Date.parse(this.#issued?.expirationTimestamp ?? '') <= Date.now();
    if (this.#issued && !expired) return this.#issued;
    this.#running ??= withDeadline(undefined, TIMEOUT_MS, (signal) => this.#run(signal))
      .then((issued) => (this.#issued = issued))
      .finally(() => (this.#running = undefined));
    return this.#running;
  }

  /** A late refusal of an older credential changes nothing. */
  refused(issued: Issued): void {
    if (this.#issued === issued) this.#issued = undefined;
  }

  async #run(signal: AbortSignal): Promise<Issued> {
    const { command, args = [], env = [], interactiveMode, installHint } = this.exec;
    const fail = (problem: string): Error => new Error(`the credential plugin ${command} ${problem}`);
    const interactive = interactiveMode !== 'Never' && isatty(0);
    if (interactiveMode === 'Always' && !interactive)
      throw fail('needs a terminal (interactiveMode: Always)');
    const info = {
      apiVersion: this.exec.apiVersion ?? 'client.authentication.k8s.io/v1beta1',
      kind: 'ExecCredential',
      spec: {
        interactive,
        cluster: this.exec.provideClusterInfo ? await clusterInfo(this.cluster) : undefined,
      },
    };
    const child = spawn(command, args, {
      env: {
        ...process.env,
        ...Object.fromEntries(env.map(({ name, value = '' }) => [name, value])),
        KUBERNETES_EXEC_INFO: JSON.stringify(info),
      },
      // As with kubectl, the plugin's prompts and errors go to standard error, and never into a status.
      stdio: [interactive ? 'inherit' : 'ignore', 'pipe', 'inherit'],
    });
    const [output] = await Promise.all([
      readJson(child.stdout, MAX_OUTPUT_MIB),
      once(child, 'close', { signal }),
    ]).catch((error: unknown) => {
      child.kill('SIGKILL');
      if ((error as NodeJS.ErrnoException).code === 'ENOENT')
        throw fail(`was not found${installHint ? `: ${installHint}` : ''}`);
      throw fail(`failed: ${messageOf(signal.aborted ? signal.reason : error)}`);
    });
    if (child.exitCode !== 0)
      throw fail(`failed with exit code ${child.exitCode ?? String(child.signalCode)}; see standard error`);
    const { data } = outputSchema.safeParse(output);
    if (!data) throw fail('printed no ExecCredential with a token, or with a certificate and its key');
    return data.status;
  }
}
