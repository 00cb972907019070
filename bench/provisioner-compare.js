// Times one consolidation evaluation of Pawl and of Karpenter, on the same cluster in a real API server.
// Run `npm run setup` first. Linux only. Karpenter runs if PAWL_REAL_BIN has it, and then bubblewrap is needed.
import { spawnSync } from 'node:child_process';
import { availableParallelism, cpus, networkInterfaces } from 'node:os';
import { Argument, InvalidArgumentError, program } from 'commander';
import which from 'which';
import { onInterrupt } from '../dist/cli/interrupt.js';
import { provisioner } from '../dist/controllers/provisioner/controller.js';
import { V1 } from '../dist/controllers/provisioner/domain/resource.js';
import { startApiServer } from '../dist/sandbox/control-plane.js';
import { findProgram } from '../dist/sandbox/programs.js';
import { installCrds, sandboxCrds } from '../dist/sandbox/sandbox.js';
import { inWorkspace } from '../dist/sandbox/workspace.js';
import { collections, POOL_SPEC, SHAPES } from './provisioner-cluster.js';
import { hasKarpenter, installKarpenter, startKarpenter } from './provisioner-karpenter.js';
import { startPawl } from './provisioner-pawl.js';
import { Store } from './provisioner-store.js';

function wholeNumber(text) {
  if (!/^[1-9]\d{0,3}$/.test(text)) throw new InvalidArgumentError('Give a whole number from 1 to 9999.');
  return Number(text);
}

program
  .name('node bench/provisioner-compare.js')
  .addArgument(new Argument('[shape...]', 'otherwise all').choices(SHAPES))
  .option('--nodes <count>', 'each has 30 pods', wholeNumber, 1000)
  .option(
    '--constrained',
    'add PDBs, anti-affinity and topology spread, which slow Karpenter far more than Pawl',
  )
  .option('--patience <seconds>', 'when to stop Karpenter’s search of the packed cluster', wholeNumber, 15)
  .parse();
const { nodes, constrained, patience } = program.opts();
// The packed cluster comes last, since a search that is stopped ends Karpenter's part.
const shapes = SHAPES.filter((shape) => program.args.length === 0 || program.args.includes(shape));
const interrupt = onInterrupt();

// Karpenter listens on every address, so the benchmark starts itself again in a network that has only loopback.
const addresses = Object.values(networkInterfaces()).flat();
if (hasKarpenter && addresses.some(({ internal }) => !internal)) {
  for (const name of ['etcd', 'kube-apiserver', 'temporal']) await findProgram(name, interrupt);
  const enclosed = ['--unshare-user', '--unshare-net', '--dev-bind', '/', '/', ...process.argv];
  const bwrap = await which('bwrap').catch(() =>
    program.error('Running Karpenter needs bubblewrap: install it.'),
  );
  process.exit(spawnSync(bwrap, enclosed, { stdio: 'inherit' }).status ?? 1);
}

const line = (cells) => console.log(`| ${cells.join(' | ')} |`);

function print(shape, name, { seconds, cpu, removed, stopped, simulations, timeouts }, pawl) {
  const bound = stopped ? 'Over ' : '';
  const ratio = (ours, theirs) => (name === 'Pawl' ? '' : `${bound}${(theirs / ours).toFixed(1)}x`);
  const decision = stopped ? 'Stopped' : removed > 0 ? `Remove ${removed} nodes` : 'Remove nothing';
  const notes = [
    decision,
    simulations && `${simulations} simulations`,
    timeouts && `${timeouts} of its timeouts`,
  ];
  line([
    `${nodes} nodes, ${shape}${constrained ? ', constrained' : ''}`,
    name,
    `${bound}${seconds.toFixed(2)} s`,
    `${bound}${cpu.toFixed(2)} s`,
    ratio(pawl.seconds, seconds),
    ratio(pawl.cpu, cpu),
    notes.filter(Boolean).join(', '),
  ]);
}

console.log(`${availableParallelism()} cores (${cpus()[0].model}), Node ${process.version}\n`);
if (!hasKarpenter) console.log('Karpenter is skipped: PAWL_REAL_BIN names no folder with karpenter-kwok.\n');
const headings = ['Cluster', 'Controller', 'Time', 'CPU', 'Time / Pawl’s', 'CPU / Pawl’s', 'Result'];
line(headings);
line(headings.map(() => '---'));

await inWorkspace(interrupt, async (workspace) => {
  const api = await startApiServer(workspace);
  if (hasKarpenter) await installKarpenter(api.kube);
  await installCrds(api.kube, sandboxCrds([provisioner]));
  // Without this annotation, Karpenter would begin by rewriting every NodeClaim.
  const annotations = { 'karpenter.sh/nodepool-hash-version': 'v3' };
  await api.kube.create(V1.pools, { metadata: { name: 'default', annotations }, spec: POOL_SPEC });

  const store = new Store(api);
  const pawls = new Map();
  for (const start of hasKarpenter ? [startPawl, startKarpenter] : [startPawl]) {
    const contender = await start(workspace, api);
    for (const shape of shapes) {
      await store.load(collections(nodes, shape, constrained));
      const result = await contender.measure(shape === 'packed' ? patience : Infinity);
      if (start === startPawl) pawls.set(shape, result);
      print(shape, contender.name, result, pawls.get(shape));
      if (!result.stopped && !result.timeouts && result.removed !== pawls.get(shape).removed)
        throw new Error('Pawl and Karpenter decided differently, so their times cannot be compared');
    }
    await contender.stop();
  }
});
process.exit(interrupt.aborted ? 1 : 0);
