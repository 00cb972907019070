/** The commands for whoever is on call. Each loads its code on use, so that the others start quickly. */
import { InvalidArgumentError, Option } from 'commander';
import { duration, positiveInteger, type Setting } from '../../domain/settings.ts';
import { controllersInScope } from '../../starters/controller.ts';
import type { Cli } from '../cli.ts';
import { addCommand, outputOption } from '../help.ts';
import { addSettings, readSettings } from '../settings.ts';
import type { DoctorOptions } from './doctor.ts';
import { allKinds, argumentFor, exampleOf } from './resources.ts';
import type { Session } from './session.ts';
import { onCallSettings, type OnCallSettings } from './settings.ts';
import type { SignalOptions } from './signal.ts';

/** A flag of one command alone, read like a setting but not from the environment or a file. */
function flag(name: string, { placeholder, help, schema, default: fallback }: Setting<unknown>): Option {
  const parse = (text: string | undefined): unknown => {
    const { data, error } = schema.safeParse(text);
    if (error) throw new InvalidArgumentError(`It ${error.issues[0]?.message ?? 'is not valid'}.`);
    return data;
  };
  return new Option(`${name} <${placeholder}>`, help).argParser(parse).default(parse(fallback), fallback);
}

const allNamespaces = (): Option => new Option('-A, --all-namespaces', 'in every namespace');
const waitOptions = (): Option[] => [
  new Option('--wait', 'follow the pass that this causes, and exit 1 if it ends Stuck'),
  flag('--timeout', duration('how long --wait waits', '2m')),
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
    action: (session: Session, args: string[], options: never) => Promise<void>,
  ): void {
    const command = addCommand(program, `${name} [resource...]`, description, examples);
    command.usage(`${usage} [options]`);
    for (const option of options) command.addOption(option);
    addSettings(command, onCallSettings).action(async () =>
      action(
        await openSession(cli, await readSettings(command, onCallSettings, known)),
        command.args,
        command.opts<never>(),
      ),
    );
  }

  program.commandsGroup('On call:');
  add(
    ['get', '[KIND[/NAME]]', 'list resources with their states and reasons'],
    ['pawl get -A --stuck', `pawl get ${kind} -n db --watch`, 'pawl get -A -o json'],
    [
      outputOption(),
      allNamespaces(),
      new Option('--stuck', 'only resources that are Stuck'),
      new Option('-w, --watch', 'go on to print each change'),
    ],
    async (session, args, options) => (await import('./get.ts')).get(session, args, options),
  );
  add(
    ['describe', 'KIND/NAME', 'show what a resource is doing, or why it is stuck'],
    [`pawl describe ${one} -n db`, `pawl describe ${one} -o yaml`],
    [outputOption()],
    async (session, args, options) => (await import('./describe.ts')).describe(session, args, options),
  );
  add(
    ['history', 'KIND/NAME', 'show a resource’s passes and steps, and what triggered each'],
    [`pawl history ${one} -n db`, `pawl history ${one} --limit 100 -o json`],
    [outputOption(), flag('--limit', positiveInteger('how many of the latest passes to show', '20'))],
    async (session, args, options) => (await import('./history.ts')).history(session, args, options),
  );
  add(
    ['reconcile', 'KIND/NAME', 'have a resource looked at again, without interrupting a running step'],
    [`pawl reconcile ${one} -n db --wait`],
    waitOptions(),
    async (session, args, options) =>
      (await import('./signal.ts')).signalOne(session, 'reconcile', args, options),
  );
  add(
    ['retry', '(KIND/NAME | [KIND] --all-stuck)', 'cancel a resource’s running step and start afresh'],
    [`pawl retry ${one} -n db --wait --timeout 5m`, 'pawl retry --all-stuck -A'],
    [
      ...waitOptions(),
      new Option('--all-stuck', 'retry every Stuck resource in the namespace'),
      allNamespaces(),
      flag('--rate', positiveInteger('retries a second with --all-stuck', '5')),
    ],
    async (session, args, options: SignalOptions) => {
      const { retryAllStuck, signalOne } = await import('./signal.ts');
      await (options.allStuck
        ? retryAllStuck(session, args, options)
        : signalOne(session, 'retry', args, options));
    },
  );
  add(
    ['suspend', 'KIND/NAME', 'stop Pawl from changing a resource; works while Temporal is down'],
    [`pawl suspend ${one} -n db`, `pawl suspend ${one} --context prod --cluster-name prod`],
    [new Option('--force', 'suspend a virtual resource even though no workflow has its name')],
    async (session, args, options) =>
      (await import('./suspend.ts')).setSuspension(session, 'suspend', args, options),
  );
  add(
    ['resume', 'KIND/NAME', 'end a suspension; works while Temporal is down'],
    [`pawl resume ${one} -n db`],
    [],
    async (session, args, options) =>
      (await import('./suspend.ts')).setSuspension(session, 'resume', args, options),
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
      new Option('--role <role>', 'check the permissions of one role only').choices(['watcher', 'worker']),
    );
  const controllers = { ...allSettings.controllers, help: 'the controllers to check' };
  addSettings(command, { controllers, ...onCallSettings }).action(async (options: DoctorOptions) => {
    // A worker's settings too, since some of them change what it needs.
    const settings = await readSettings(command, { ...allSettings, ...onCallSettings }, known);
    const { doctor } = await import('./doctor.ts');
    await doctor(await openSession(cli, settings), {
      ...options,
      settings,
      controllers: controllersInScope(settings),
    });
  });
}
