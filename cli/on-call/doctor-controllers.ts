/** Which controllers `pawl doctor` checks. */
import { listWatchers } from '../../clients/temporal/presence.ts';
import { watchersOf } from '../../domain/presence.ts';
import { controllersInScope, inScope, type Controller } from '../../starters/controller.ts';
import type { Loaded } from '../cli.ts';
import type { Kind } from './resources.ts';
import type { Session } from './session.ts';

export interface Chosen {
  controllers: Controller[];
  /** These have workflows and are not loaded, so only their watchers and workers can be checked. */
  unloaded: Kind['controller'][];
}

/** A controller counts if it has a watcher, a worker or a workflow, so that the lack of another of these is reported. */
async function findRunning(session: Session, loaded: Controller[]): Promise<Chosen> {
  const [entries, watchers, served] = await Promise.all([
    session.list(),
    listWatchers(session.temporal, session.clusterName),
    Promise.all(loaded.map((each) => session.hasWorker(each))),
  ]);
  const names = new Set(entries.map(({ controller }) => controller.name));
  const runs = ({ name }: Controller, index: number): boolean =>
    names.has(name) || served[index] === true || watchersOf(watchers, name).length > 0;
  return {
    controllers: loaded.filter(runs).filter((each) => inScope(each, session.settings)),
    unloaded: [...names]
      .filter((name) => !loaded.some((each) => each.name === name))
      .map((name) => ({ name })),
  };
}

/** Those that were named, or else those that run. If none runs, or Temporal cannot say, the default controllers. */
export async function chooseControllers(
  session: Session,
  cli: Loaded,
  named?: Controller[],
): Promise<Chosen> {
  const asked = named ?? (cli.modules.length > 0 ? cli.defaults : undefined);
  const running = asked ? undefined : await findRunning(session, cli.controllers).catch(() => undefined);
  if (running && running.controllers.length + running.unloaded.length > 0) return running;
  const { namespace } = session.settings;
  return { controllers: controllersInScope({ namespace, controllers: asked ?? cli.defaults }), unloaded: [] };
}
