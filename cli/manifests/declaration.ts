/** What the Helm chart must know about a controller. The build writes this for the built-in controllers. */
import * as z from 'zod';
import { registrationOf, type Registration } from '../../domain/admission.ts';
import { defaultsOf, type Setting } from '../../domain/settings.ts';
import { inScope, type Controller, type Permission } from '../../starters/controller.ts';
import {
  followsScope,
  policyRule,
  watcherPermissions,
  webhookPermissions,
  workerPermissions,
} from '../../starters/permissions.ts';

/** Settings as a person would type them. */
export type Given = Record<string, string>;

/** A rule of a role. One that is `namespaced` goes into a Role if Pawl runs with `--namespace`. */
export type Rule = object & { namespaced?: true };

export interface Rules {
  watcher: Rule[];
  worker: Rule[];
  webhook?: Rule[];
}

interface Permissions {
  /** Whether the controller can run with `--namespace`. */
  namespaced: boolean;
  defaults: Given;
  webhooks?: Registration[];
  variants: (Rules & { when: Given })[];
}

/** The values that a setting can take, as typed, if there are only a few. */
export function choicesOf({ schema, placeholder }: Setting<unknown>): string[] | undefined {
  if (placeholder === 'true|false') return ['true', 'false'];
  return z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' }).enum?.map(String);
}

/** "" in `given` stands for unset. */
export function rulesUnder(controller: Controller, given: Given): Rules {
  const set = Object.entries(given).filter(([, text]) => text !== '');
  const settings = defaultsOf(controller.settings, Object.fromEntries(set));
  const rule = (each: Permission): Rule => ({
    ...policyRule(each),
    namespaced: followsScope(each) || undefined,
  });
  return {
    watcher: watcherPermissions(controller, settings).map(rule),
    worker: workerPermissions(controller, settings).map(rule),
    ...(controller.webhooks.length > 0 && { webhook: webhookPermissions(controller).map(rule) }),
  };
}

type Choice = [name: string, texts: [string, ...string[]]];

function combinations(choices: Choice[]): Given[] {
  return choices.reduce<Given[]>(
    (all, [name, texts]) => all.flatMap((each) => texts.map((text) => ({ ...each, [name]: text }))),
    [{}],
  );
}

/** The rules for every combination of the switches and choices that change them. Other settings are as `given`. */
export function permissionsOf(controller: Controller, given: Given = {}): Permissions {
  const choices = Object.entries(controller.settings).flatMap(([name, setting]): Choice[] => {
    const [fallback, texts] = [setting.default ?? '', choicesOf(setting)];
    return texts ? [[name, [fallback, ...texts.filter((text) => text !== fallback)]]] : [];
  });
  const under = (when: Given): Rules => rulesUnder(controller, { ...given, ...when });
  const matters = ([name, [fallback]]: Choice): boolean =>
    combinations(choices).some(
      (when) => JSON.stringify(under(when)) !== JSON.stringify(under({ ...when, [name]: fallback })),
    );
  const deciding = choices.filter(matters);
  const webhooks = controller.webhooks.map((each) => registrationOf(controller.name, each));
  return {
    namespaced: inScope(controller, { namespace: 'any' }),
    defaults: Object.fromEntries(deciding.map(([name, [fallback]]) => [name, fallback])),
    ...(webhooks.length > 0 && { webhooks }),
    variants: combinations(deciding).map((when) => ({ when, ...under(when) })),
  };
}
