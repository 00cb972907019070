/** Starts the `pawl` command. Controllers add flags, kinds and commands, so they are loaded first. */
import { parseArgs } from 'node:util';
import { importDefault } from '../clients/module.ts';
import { messageOf, UsageError } from '../domain/errors.ts';
import { dnsLabel } from '../domain/settings.ts';
import { isController, type Controller } from '../starters/controller.ts';

export async function loadControllers(path: string): Promise<Controller[]> {
  const exported = [await importDefault('--load', path)].flat();
  if (exported.length > 0 && exported.every(isController)) return exported;
  throw new UsageError(
    `--load ${path} must default-export what defineController returns, from the copy of pawl that runs it: try "npx pawl"`,
  );
}

function modulesToLoad(): string[] {
  const { values } = parseArgs({ options: { load: { type: 'string', multiple: true } }, strict: false });
  const flags = values.load?.filter((each) => typeof each === 'string');
  return flags ?? process.env.PAWL_LOAD?.split(',').filter(Boolean) ?? [];
}

function clash({ name, reconcilers }: Controller, controllers: Controller[]): string | undefined {
  if (!dnsLabel.safeParse(name).success) return 'needs a name of lower-case letters, digits and dashes';
  if (controllers.some((each) => each.name === name)) return 'needs a name that no other controller has';
  if (reconcilers.length === 0) return 'needs at least one reconciler';
  // Workflow ids and the CLI name a kind without its API group.
  const kinds = controllers
    .flatMap((each) => each.reconcilers)
    .map(({ resource }) => resource.kind.toLowerCase());
  const taken = reconcilers.find(({ resource }) => kinds.includes(resource.kind.toLowerCase()));
  return taken && `reconciles ${taken.resource.kind}, as another controller does: give the kind another name`;
}

/**
 * Runs the `pawl` command with these controllers on this process's arguments, and exits. Controllers from `--load`
 * replace the default for `--controllers`, so trying your own controller starts no other.
 */
export async function run(...given: Controller[]): Promise<never> {
  try {
    const modules = modulesToLoad();
    const loaded = (await Promise.all(modules.map(loadControllers))).flat();
    const controllers = [...given, ...loaded];
    if (controllers.length === 0)
      throw new UsageError('there is no controller: pass one to run(), or use --load');
    for (const [index, controller] of controllers.entries()) {
      const problem = clash(controller, controllers.slice(0, index));
      if (problem) throw new UsageError(`the controller "${controller.name}" ${problem}`);
    }
    const { main } = await import('./main.ts');
    await main({ controllers, defaults: loaded.length > 0 ? loaded : given, modules });
  } catch (error) {
    // An error is one line, never a stack. The exit code is 1 for a failed outcome and 2 for misuse.
    process.stderr.write(`pawl: ${messageOf(error)}\n`);
    process.exitCode = error instanceof UsageError ? 2 : 1;
  }
  // Open connections and the SDK's threads would keep the process alive. Output must drain before the exit.
  await new Promise((resolve) => process.stdout.write('', () => setImmediate(resolve)));
  process.exit();
}
