/** The commands for whoever is on call. Each imports its code when it runs, so that `pawl` starts quickly. */
import { InvalidArgumentError, Option } from 'commander';
import * as z from 'zod';
import { duration, optional, positiveInteger, text, type Setting } from '../../domain/settings.ts';
import { addCommand, outputOption, type Cli } from '../cli.ts';
import { addSettings, readSettings } from '../settings.ts';
import type { DoctorCall } from './doctor.ts';
import { allKinds, argumentFor, exampleOf } from './resources.ts';
import type { Session } from './session.ts';
import { onCallSettings, type OnCallSettings } from './settings.ts';

/** A flag that is parsed like a setting, but cannot come from the environment or the settings file. */
function flag(name: string, { placeholder, help, schema, default: fallback }: Setting<unknown>): Option {
  const parse = (given: string | undefined): unknown => {
    const { data, error } = schema.safeParse(given);
    if (error) throw new InvalidArgumentError(`It ${error.issues[0]?.message ?? 'is not valid'}.`);
    return data;
  };
  return new Option(`${name} <${placeholder}>`, help).argParser(parse).default(parse(fallback), fallback);
}

const allNamespaces = (): Option => new Option('-A, --all-namespaces', 'in every namespace');
const reasonOption = (): Option =>
  flag(
    '--reason',
    text(
      'text',
      'why, for whoever looks next',
      z.string().trim().min(1, 'must say something').max(1000, 'may have 1,000 characters'),
    ),
  );
const selectorOption = (): Option =>
  new Option('-l, --selector <labels>', 'only resources with these labels, such as tier=gold');
const waitOptions = (): Option[] => [
  new Option('--wait', 'wait for the resulting pass, and exit 1 if the resource is then Stuck'),
  new Option('--until-settled', 'like --wait, and then follow it until it is Settled, Stuck or Suspended'),
  flag('--timeout', optional(duration('how long to wait: 2m by default, or 1h with --until-settled', '2m'))),
];

async function openSession({ controllers }: Cli, settings: OnCallSettings): Promise<Session> {
  return new (await import('./session.ts')).Session(settings, controllers);
}

export function addOnCallCommands(cli: Cli): void {
  const { program, known } = cli;
  const [first] = allKinds(cli.defaults);
  const kind = first ? argumentFor(first.type, '') : 'KIND';
  const one = exampleOf(first);

  function add(
    [name, usage, description]: [string, string, string],
    examples: string[],
    options: Option[],
    action: (call: never) => Promise<void>,
  ): void {
    const command = addCommand(program, `${name} [resource...]`, description, examples);
    command.usage(`${usage} [options]`);
    for (const option of options) command.addOption(option);
    addSettings(command, onCallSettings).action(async (args: string[], flags: object) => {
      const session = await openSession(cli, await readSettings(command, onCallSettings, known));
      // Commander has parsed `options`, which are the flags that the action's `Call` type names.
      await action({ ...flags, session, args } as never);
    });
  }

  program.commandsGroup('On call:');
  add(
    ['get', '[KIND[/NAME]]', 'list resources with their states and reasons'],
    ['pawl get -A --stuck', `pawl get ${kind} -n db --watch`, 'pawl get --all-clusters -o json'],
    [
      outputOption(),
      allNamespaces(),
      new Option(
        '--all-clusters',
        'in every cluster that shares this Temporal namespace, and every namespace unless -n is given',
      ),
      new Option('--stuck', 'only resources that are Stuck'),
      new Option('-w, --watch', 'keep running, and print each change'),
    ],
    async (call) => (await import('./get.ts')).get(call),
  );
  add(
    ['describe', 'KIND/NAME', 'show what a resource is doing, or why it is stuck'],
    [`pawl describe ${one} -n db`, `pawl describe ${one} -o yaml`],
    [outputOption()],
    async (call) => (await import('./describe.ts')).describe(call),
  );
  add(
    ['history', 'KIND/NAME', 'show a resource’s passes and steps, and what triggered each'],
    [`pawl history ${one} -n db`, `pawl history ${one} --limit 100 -o json`],
    [outputOption(), flag('--limit', positiveInteger('how many of the latest passes to show', '20'))],
    async (call) => (await import('./history.ts')).history(call),
  );
  add(
    ['changes', '[KIND[/NAME]]', 'list what Pawl has changed, and why'],
    ['pawl changes -A --since 12h', `pawl changes ${one} -n db -o json`],
    [
      outputOption(['json', 'yaml']),
      allNamespaces(),
      flag('--since', duration('how far back to look', '12h')),
    ],
    async (call) => (await import('./changes.ts')).changes(call),
  );
  add(
    ['reconcile', 'KIND/NAME', 'ask for another pass over a resource, without interrupting a running step'],
    [`pawl reconcile ${one} -n db --wait`, `pawl reconcile ${one} -n db --until-settled`],
    waitOptions(),
    async (call) => (await import('./signal.ts')).signalOne('reconcile', call),
  );
  add(
    ['retry', '(KIND/NAME | [KIND] --all-stuck)', 'cancel a resource’s running step and start a new pass'],
    [`pawl retry ${one} -n db --wait --timeout 5m`, 'pawl retry --all-stuck -A'],
    [
      ...waitOptions(),
      new Option('--all-stuck', 'retry every Stuck resource in the namespace'),
      allNamespaces(),
      flag('--rate', positiveInteger('how many resources --all-stuck retries each second', '5')),
    ],
    async (call) => (await import('./signal.ts')).retry(call),
  );
  add(
    ['suspend', 'KIND/NAME', 'stop Pawl from changing a resource; works while Temporal is down'],
    [`pawl suspend ${one} -n db`, `pawl suspend ${one} --context prod --cluster-name prod`],
    [
      reasonOption(),
      new Option('--force', 'suspend a virtual resource even though no workflow has its name'),
    ],
    async (call) => (await import('./suspend.ts')).setSuspension('suspend', call),
  );
  add(
    ['resume', 'KIND/NAME', 'end a suspension; works while Temporal is down'],
    [`pawl resume ${one} -n db`],
    [],
    async (call) => (await import('./suspend.ts')).setSuspension('resume', call),
  );
  add(
    ['approve', 'KIND/NAME', 'let a resource go on past the gate at which it waits'],
    [`pawl approve ${one} -n db`],
    [
      new Option('--gate <id>', 'approve only if it still waits at this gate, which "pawl describe" names'),
      ...waitOptions(),
    ],
    async (call) => (await import('./approve.ts')).approve(call),
  );
  add(
    [
      'freeze',
      '[KIND[/NAME]] --reason TEXT',
      'stop Pawl from changing anything, also what is made later; works while Temporal is down',
    ],
    [
      'pawl freeze --reason "etcd restore" --for 2h',
      `pawl freeze ${kind} -n db -l tier=gold --reason "sale"`,
    ],
    [
      reasonOption(),
      flag('--for', optional(duration('when the freeze ends by itself', '1h'))),
      selectorOption(),
    ],
    async (call) => (await import('./freeze.ts')).freeze(call),
  );
  add(
    ['unfreeze', '[KIND[/NAME]]', 'end a freeze'],
    ['pawl unfreeze', `pawl unfreeze ${kind} -n db -l tier=gold`],
    [selectorOption()],
    async (call) => (await import('./freeze.ts')).unfreeze(call),
  );
  addDoctor(cli);
}

function addDoctor(cli: Cli): void {
  const { program, known, settings: allSettings } = cli;
  const command = addCommand(
    program,
    'doctor',
    'check Temporal, watchers, workers, the API server, CRDs and permissions',
    ['pawl doctor', 'pawl doctor --as system:serviceaccount:pawl:worker --role worker'],
  )
    .addOption(outputOption())
    .option('--as <user>', 'check this user’s permissions in place of your own')
    .addOption(
      new Option('--role <role>', 'check the permissions of one role only').choices([
        'watcher',
        'worker',
        'webhook',
      ]),
    );
  const controllers = {
    ...optional(allSettings.controllers),
    help: 'the controllers to check; by default those that run',
  };
  addSettings(command, { controllers, ...onCallSettings }).action(async (flags: DoctorCall) => {
    // Read a worker's settings too, since some of them change which permissions the worker needs.
    const settings = await readSettings(command, { ...allSettings, ...onCallSettings, controllers }, known);
    const { doctor } = await import('./doctor.ts');
    const { chooseControllers } = await import('./doctor-controllers.ts');
    const session = await openSession(cli, settings);
    const chosen = await chooseControllers(session, cli, settings.controllers);
    await doctor({ ...flags, ...chosen, session, settings });
  });
}
