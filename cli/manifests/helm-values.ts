import { kept } from '../../domain/crd.ts';
import { permissionsOf } from './declaration.ts';
import { secretEnv, type Part, type Plan } from './plan.ts';

/** The chart's values for a plan. `isBuiltIn` tells the controllers that the chart knows already. */
export function helmValuesOf(plan: Plan, isBuiltIn: (name: string) => boolean): object {
  function podOf(parts: Part[]): object | undefined {
    const env = secretEnv(plan, parts);
    return env.length > 0 ? { env } : undefined;
  }

  function valuesOf(part: Part): object {
    const { controller, settings } = part;
    const declaration = isBuiltIn(controller.name)
      ? undefined
      : { permissions: permissionsOf(controller, settings), crds: controller.crds.map(kept) };
    // The chart's schema wants a switch as a boolean.
    const typed = Object.entries(settings).map(([name, text]) => [
      name,
      controller.settings[name]?.placeholder === 'true|false' ? text === 'true' : text,
    ]);
    return {
      enabled: true,
      settings: Object.fromEntries(typed) as object,
      worker: podOf([part]),
      declaration,
    };
  }

  const { suspendSignals, ...others } = plan.settings;
  return {
    image: plan.image,
    temporal: plan.temporal,
    load: plan.modules,
    settings: { ...others, suspendSignals: suspendSignals && suspendSignals === 'true' },
    watcher: podOf(plan.controllers),
    webhook: podOf(plan.controllers.filter(({ controller }) => controller.webhooks.length > 0)),
    controllers: Object.fromEntries(plan.controllers.map((part) => [part.controller.name, valuesOf(part)])),
  };
}
