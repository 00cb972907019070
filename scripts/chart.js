// Writes the parts of the Helm chart that follow from what each controller declares.
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { parse, stringify } from 'yaml';
import { kept } from '../dist/domain/crd.js';
import { defaultsOf } from '../dist/domain/settings.js';
import { SUSPENSION_CRD } from '../dist/domain/suspension-kind.js';
import { inScope } from '../dist/starters/controller.js';
import { controllers } from '../dist/controllers/index.js';
import {
  followsScope,
  policyRule,
  watcherPermissions,
  workerPermissions,
} from '../dist/starters/permissions.js';
import { choicesOf, valuesSchema } from './chart-schema.js';

const CHART = 'deploy/chart';

function write(path, text) {
  mkdirSync(dirname(`${CHART}/${path}`), { recursive: true });
  writeFileSync(`${CHART}/${path}`, text);
}

function writeYaml(path, value) {
  // Helm and kubectl read YAML 1.1, in which more plain words are booleans.
  const text = stringify(value, { aliasDuplicateObjects: false, version: '1.1', lineWidth: 0 });
  write(`generated/${path}`, `# Written by "npm run build".\n${text}`);
}

function writeCrd(folder, crd) {
  writeYaml(`${folder}/${crd.metadata.name}.yaml`, kept(crd));
}

function rulesUnder(controller, when) {
  const given = Object.fromEntries(Object.entries(when).filter(([, text]) => text !== ''));
  const settings = defaultsOf(controller.settings, given);
  // The chart moves the rules that have `namespaced` to a Role, if settings.namespace is set.
  const rule = (each) => ({ ...policyRule(each), namespaced: followsScope(each) || undefined });
  const rules = (permissions) => permissions(controller, settings).map(rule);
  return { watcher: rules(watcherPermissions), worker: rules(workerPermissions) };
}

const combinations = (choices) =>
  choices.reduce(
    (all, [name, texts]) => all.flatMap((each) => texts.map((text) => ({ ...each, [name]: text }))),
    [{}],
  );

/** A controller's rules for every combination of the settings that change them. "" stands for unset. */
function permissionsOf(controller) {
  const choices = Object.entries(controller.settings)
    .filter(([, setting]) => choicesOf(setting))
    .map(([name, setting]) => [name, [...new Set([setting.default ?? '', ...choicesOf(setting)])]]);
  const print = (when) => JSON.stringify(rulesUnder(controller, when));
  const matters = ([name, [first]]) =>
    combinations(choices).some((when) => print(when) !== print({ ...when, [name]: first }));
  const deciding = choices.filter(matters);
  return {
    namespaced: inScope(controller, { namespace: 'any' }),
    defaults: Object.fromEntries(deciding.map(([name, [first]]) => [name, first])),
    variants: combinations(deciding).map((when) => ({ when, ...rulesUnder(controller, when) })),
  };
}

rmSync(`${CHART}/generated`, { recursive: true, force: true });
for (const controller of controllers) {
  writeYaml(`${controller.name}/permissions.yaml`, permissionsOf(controller));
  for (const crd of controller.crds) writeCrd(`${controller.name}/crds`, crd);
}
writeCrd('crds', SUSPENSION_CRD);
writeYaml('prometheus-rules.yaml', parse(readFileSync('deploy/prometheus-rules.yaml', 'utf8')));
write('values.schema.json', `${JSON.stringify(valuesSchema(controllers), null, 2)}\n`);
