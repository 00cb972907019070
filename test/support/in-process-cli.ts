// The `pawl` command, called in this process. That takes a tenth of the time of a process of its own.
// Jest gives each test file a copy of `process`, and here each running command sees its own fields on that copy.
import { AsyncLocalStorage } from 'node:async_hooks';
import { Writable } from 'node:stream';
import { stripVTControlCharacters } from 'node:util';
import { run } from '../../cli/launch.ts';
import { Temporal } from '../../clients/temporal/connection.ts';
import { controllers } from '../../controllers/index.ts';
import { env } from './stack.ts';
// Commands load these on use, and Jest cannot link one module for two imports at once.
import '../../cli/main.ts';
import '../../cli/on-call/approve.ts';
import '../../cli/on-call/changes.ts';
import '../../cli/on-call/describe.ts';
import '../../cli/on-call/doctor-controllers.ts';
import '../../cli/on-call/doctor.ts';
import '../../cli/on-call/freeze.ts';
import '../../cli/on-call/signal.ts';
import '../../cli/on-call/suspend.ts';
import '../../cli/uninstall/uninstall.ts';

const running = new AsyncLocalStorage();
for (const field of ['argv', 'env', 'pid', 'stdout', 'stderr', 'exit', 'exitCode']) {
  const outside = { [field]: process[field] };
  Object.defineProperty(process, field, {
    get: () => (running.getStore() ?? outside)[field],
    set: (value) => ((running.getStore() ?? outside)[field] = value),
  });
}

// A command gives Temporal as little as 2 s to answer, which a test on a busy machine must not depend on.
const { call } = Temporal.prototype;
Temporal.prototype.call = function (work, timeoutMs) {
  const command = running.getStore();
  command?.clients.add(this);
  return call.call(this, work, command ? 60_000 : timeoutMs);
};

let commands = 0;

/** As `pawl` of ./pawl.ts. It has no terminal, takes no signal, and needs a KUBECONFIG, since HOME cannot be changed. */
export async function pawlInProcess(args: string[], extraEnv = {}) {
  const output = { stdout: '', stderr: '' };
  const streamTo = (name) =>
    new Writable({
      write(chunk, _, done) {
        output[name] += stripVTControlCharacters(String(chunk));
        done();
      },
    });
  const variables = Object.entries({ ...process.env, ...env, ...extraEnv });
  const command = {
    argv: [process.execPath, 'pawl', ...args],
    env: Object.fromEntries(variables.filter(([, value]) => value !== undefined)),
    // `--wait` finds its own signal by this.
    pid: `${process.pid}.${++commands}`,
    stdout: streamTo('stdout'),
    stderr: streamTo('stderr'),
    exit() {},
    exitCode: 0,
    clients: new Set(),
  };
  if (!command.env.KUBECONFIG) throw new Error('a command with no KUBECONFIG needs a process of its own');
  await running.run(command, () => run(...controllers));
  await Promise.all([...command.clients].map((client) => client.close()));
  return { code: command.exitCode, ...output };
}

/** As `installation.cli`. */
export const cliInProcess = (installation, line: string, extraEnv = {}) =>
  pawlInProcess(line.split(' '), { ...installation.cliEnv, ...extraEnv });
