/** `pawl crds` and `pawl manifests`, which print what Kubernetes needs to run the controllers. */
import { existsSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import type { Command } from 'commander';
import { parse, stringify } from 'yaml';
import { packageRoot } from '../../clients/package-root.ts';
import { distinct, kept } from '../../domain/crd.ts';
import { UsageError } from '../../domain/errors.ts';
import { dnsLabel, type Setting, type Settings } from '../../domain/settings.ts';
import { SUSPENSION_CRD } from '../../domain/suspension-kind.ts';
import { controllersInScope, type Controller } from '../../starters/controller.ts';
import { admissionSettings, processSettings } from '../../workers/settings.ts';
import { addCommand, type Cli } from '../cli.ts';
import {
  addSettings,
  assertRequired,
  findSettings,
  parseSettings,
  readSettings,
  variableOf,
} from '../settings.ts';
import { choicesOf, type Given } from './declaration.ts';
import { helmValuesOf } from './helm-values.ts';
import { objectsOf, type Chart } from './objects.ts';
import { secretName, type Part, type Plan } from './plan.ts';

const CHART = join(packageRoot, 'deploy/chart');
/** These settings describe this machine. A pod needs none, or is given its own. */
export const LOCAL_SETTINGS = ['kubeconfig', 'context', 'listen', ...Object.keys(admissionSettings)];
const IMAGE = /^(?<repository>\w[\w.:/-]*?)(?::(?<tag>\w[\w.-]*))?(?:@(?<digest>sha256:[0-9a-f]{64}))?$/;

interface Flags {
  image: string;
  name: string;
  installNamespace: string;
  temporalAddress: string;
  temporalNamespace: string;
  helmValues?: true;
}

function print(objects: object[]): void {
  // kubectl and Helm read YAML 1.1, in which words such as `on` and `no` are booleans unless quoted.
  const options = { aliasDuplicateObjects: false, version: '1.1', lineWidth: 0 } as const;
  for (const object of objects) process.stdout.write(`---\n${stringify(object, options)}`);
}

function only(settings: Settings, wanted: (name: string, setting: Setting<unknown>) => boolean): Settings {
  return Object.fromEntries(Object.entries(settings).filter(([name, setting]) => wanted(name, setting)));
}

/** A switch or a choice in the one spelling that the chart knows, such as "true" for "1". */
function plainly(setting: Setting<unknown>, text: string): string {
  const value = String(setting.schema.parse(text));
  return choicesOf(setting)?.includes(value) ? value : text;
}

function label(flag: string, value: string): string {
  const { error } = dnsLabel.safeParse(value);
  if (error) throw new UsageError(`${flag} ${error.issues[0]?.message ?? 'is not valid'}`);
  return value;
}

/** The image's working folder stands for the present one. */
function pathInImage(module: string): string {
  const path = relative('.', module);
  if (!path.startsWith('..')) return path;
  throw new UsageError(`--load ${module} is outside this folder: run the command where you build the image`);
}

async function planOf(command: Command, { settings, known, modules }: Cli): Promise<Plan> {
  const flags = command.opts<Flags>();
  const { repository, tag = 'latest', digest = '' } = IMAGE.exec(flags.image)?.groups ?? {};
  if (!repository)
    throw new UsageError('--image must be an image’s name, such as registry.example.com/site:1.0');
  if (!/^[^/\s]+:\d+$/.test(flags.temporalAddress))
    throw new UsageError('--temporal-address must be HOST:PORT');

  const found = await findSettings(command, settings, known);
  const values = parseSettings(settings, found);
  // A variable of another program, such as ETCD_ENDPOINTS, is about this machine too.
  const givenOf = (wanted: Settings): Given =>
    Object.fromEntries(
      Object.entries(wanted).flatMap(([name, setting]) => {
        const { where, text } = found[name] ?? {};
        return text === undefined || where === setting.alsoFrom ? [] : [[name, plainly(setting, text)]];
      }),
    );

  function partOf(controller: Controller): Part {
    const plain = only(controller.settings, (_, { secret }) => !secret);
    const secret = Object.entries(controller.settings).filter(([name]) => !(name in plain));
    assertRequired(plain, givenOf(plain));
    const secrets = secret.map(([name, { required = false }]) => ({ variable: variableOf(name), required }));
    return { controller, settings: givenOf(plain), secrets };
  }

  return {
    name: label('--name', flags.name),
    namespace: label('--install-namespace', flags.installNamespace),
    image: { repository, tag, digest },
    temporal: { address: flags.temporalAddress, namespace: flags.temporalNamespace },
    modules: modules.map(pathInImage),
    settings: givenOf(only(processSettings, (name) => !LOCAL_SETTINGS.includes(name))),
    shutdownGraceMs: values.shutdownGrace,
    controllers: controllersInScope(values).map(partOf),
  };
}

function readChart(): Chart {
  const read = (file: string): unknown => parse(readFileSync(join(CHART, file), 'utf8'));
  return { values: read('values.yaml'), container: read('container.yaml') } as Chart;
}

function remindOfSecrets(plan: Plan): void {
  const variables = plan.controllers.flatMap(({ secrets }) => secrets).filter(({ required }) => required);
  if (variables.length === 0) return;
  const literals = variables.map(({ variable }) => `--from-literal=${variable}=VALUE`).join(' ');
  const create = `kubectl create secret generic ${secretName(plan)} --namespace ${plan.namespace} ${literals}`;
  process.stderr.write(`Secret settings are never printed. The pods wait for them:\n  ${create}\n`);
}

export function addManifestCommands(cli: Cli): void {
  const { program, settings, known } = cli;
  const crds = addCommand(program, 'crds', 'print Pawl’s CRDs as YAML', ['pawl crds | kubectl apply -f -']);
  const crdSettings = { controllers: settings.controllers };
  addSettings(crds, crdSettings).action(async () => {
    const { controllers } = await readSettings(crds, crdSettings, known);
    // Without the annotations of `kept`, a Helm release that once installed the Suspension CRD would delete it.
    print([kept(SUSPENSION_CRD), ...distinct(controllers.flatMap((each) => each.crds))]);
  });

  const manifests = addCommand(
    program,
    'manifests',
    'print the CRDs, roles and Deployments that run the controllers',
    [
      'pawl manifests --load dist/controller.js --image registry.example.com/site:1.0 | kubectl apply -f -',
      'pawl manifests --load dist/controller.js --image registry.example.com/site:1.0 --helm-values > values.yaml',
    ],
  )
    .requiredOption('--image <image>', 'the image that the pods run')
    .option('--name <name>', 'what the objects’ names begin with', 'pawl')
    .option('--install-namespace <name>', 'the namespace that the pods run in', 'pawl')
    .option(
      '--temporal-address <host:port>',
      'where the pods reach Temporal',
      'temporal-frontend.temporal:7233',
    )
    .option('--temporal-namespace <name>', 'the Temporal namespace', 'default')
    .option('--helm-values', 'print values for the Helm chart instead');
  const printable = only(settings, (name, { secret }) => !secret && !LOCAL_SETTINGS.includes(name));
  addSettings(manifests, printable).action(async () => {
    const plan = await planOf(manifests, cli);
    const isBuiltIn = (name: string): boolean =>
      existsSync(join(CHART, 'generated', name, 'permissions.yaml'));
    print(
      manifests.opts<Flags>().helmValues ? [helmValuesOf(plan, isBuiltIn)] : objectsOf(plan, readChart()),
    );
    remindOfSecrets(plan);
  });
}
