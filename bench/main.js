// `npm run bench`: runs each scenario on a fresh sandbox, and prints the figures for docs/performance.md.
import { execFileSync } from 'node:child_process';
import { availableParallelism, cpus } from 'node:os';
import { Argument, program } from 'commander';
import { findProgram } from '../dist/sandbox/programs.js';
import { inWorkspace } from '../dist/sandbox/workspace.js';
import { lostNodes } from './calico.js';
import { evictionAnswers } from './evictions.js';
import { hugeFleet, largeFleet, smallFleet } from './fleet.js';
import { klusterlets } from './klusterlet.js';
import { refused, starved } from './pressure.js';
import { latency, rollouts } from './rollouts.js';
import { originalsOf } from './support/originals.js';
import { interrupt, PAWL, Rig } from './support/rig.js';
import { pods, startUp } from './watcher.js';
import { workers } from './workers.js';

const SCENARIOS = {
  latency,
  rollouts,
  evictions: evictionAnswers,
  klusterlets,
  'lost-nodes': lostNodes,
  'fleet-500': smallFleet,
  'fleet-5000': largeFleet,
  'fleet-50000': hugeFleet,
  workers,
  refused,
  starved,
  pods,
  start: startUp,
};

program
  .name('npm run bench --')
  .addArgument(new Argument('[scenario...]', 'otherwise all but fleet-50000').choices(Object.keys(SCENARIOS)))
  .option('--command <line>', 'a shell command to run in place of Pawl; it is given KUBECONFIG')
  .option('--temporal <key=json>', 'a setting of Temporal’s to change from its default', (text, settings) => {
    const [key, json] = text.split('=');
    return { ...settings, [key]: JSON.parse(json) };
  })
  .parse();

const time = (ms) =>
  ms === undefined ? '' : ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`;
const line = (cells) => console.log(`| ${cells.map((cell) => cell ?? '').join(' | ')} |`);

function print(contender, { name, ms, floorMs, requests, actions, peakMiB, cpu = [], note }) {
  const sum = (pattern) =>
    cpu.reduce((all, [program, s]) => all + (pattern.test(program) ? s : 0), 0).toFixed(1);
  const shares = cpu.length > 0 ? [/^(run|watcher)$/, /^temporal$/, /^(kube|etcd)/].map(sum).join(' / ') : '';
  const ratio = floorMs && `${(ms / floorMs).toFixed(2)}x`;
  line([
    name,
    contender,
    time(ms),
    time(floorMs),
    ratio,
    requests,
    actions,
    peakMiB && Math.round(peakMiB),
    shares,
    note,
  ]);
}

const versionOf = (path) => /\d+\.\d+\.\d+/.exec(execFileSync(path, ['--version']))[0];
const versions = `Node ${versionOf(PAWL[0])}, etcd ${versionOf(await findProgram('etcd'))}`;
console.log(`${availableParallelism()} cores (${cpus()[0].model}), ${versions}\n`);
const headings = [
  'Scenario',
  'Controller',
  'Time',
  'Floor',
  'Ratio',
  'API requests',
  'Temporal actions',
  'Peak MiB',
  'CPU s: controller / Temporal / Kubernetes',
  'Notes',
];
line(headings);
line(headings.map(() => '---'));
const usual = Object.keys(SCENARIOS).filter((name) => SCENARIOS[name] !== hugeFleet);
interrupt.addEventListener('abort', () => (process.exitCode = 1));
for (const name of program.args.length > 0 ? program.args : usual) {
  const { controller, bare, compared, run } = SCENARIOS[name];
  const { command, temporal } = program.opts();
  const contenders = command
    ? [{ name: '--command', command }]
    : [{ name: 'Pawl' }, ...(compared ? await originalsOf(controller) : [])];
  for (const contender of contenders) {
    await inWorkspace(interrupt, async (workspace) => {
      const rig = await Rig.open(workspace, controller, { bare, temporal, command: contender.command });
      for (const row of await run(rig).finally(() => rig.audit.close())) print(contender.name, row);
    });
  }
}
process.exit();
