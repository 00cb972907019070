// Calico's three programs. Each can write only in one folder of the workspace, which also stands for /run: the plugin
// keeps a marker file there under a fixed name.
import { execFile } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { NO_CLOUD } from '../../../sandbox/sandbox.ts';
import { sandbox, unique, workspace } from '../../support/stack.ts';
import { openNetwork } from '../support/network.ts';
import { real } from '../support/programs.ts';

const METRICS_PORT = 9094;
/** kube-controllers scans everything twice in each grace period. */
const SCAN = /Performing a full scan/g;

export const NETWORK = 'k8s-pod-network';
/** For `spec.controllers`. The policy migration would hold up every controller until calico-node has rolled out. */
export const NO_MIGRATION = { policyMigration: { enabled: 'Disabled' } };

/** `datastore` holds Calico's variables for its datastore. */
export async function calicoPrograms(datastore) {
  const folder = workspace.path(unique('calico'));
  mkdirSync(folder);
  const network = await openNetwork(workspace, [sandbox.admin.server, datastore.ETCD_ENDPOINTS ?? []].flat());
  const env = { ...NO_CLOUD, ...datastore, KUBECONFIG: sandbox.kubeconfig, HOME: folder };
  const confined = (program, args) => [
    ...['bwrap', '--die-with-parent', '--ro-bind', '/', '/', '--dev', '/dev'],
    ...['--bind', folder, folder, '--bind', folder, '/run', real(program), ...args],
  ];

  function run(program, args, input, extraEnv = {}): Promise<string> {
    const [file, ...rest] = network.enclose(confined(program, args));
    const options = { env: { PATH: process.env.PATH, ...env, ...extraEnv }, maxBuffer: 2 ** 26 };
    return new Promise((resolve, reject) => {
      const child = execFile(file, rest, options, (error, stdout, stderr) =>
        error ? reject(new Error(`${program} ${args.join(' ')}: ${stdout}${stderr}`)) : resolve(stdout),
      );
      child.stdin.on('error', () => undefined).end(input);
    });
  }

  /** With no `pod`, the container is another orchestrator's. `ip` asks for one address, and `ipam` for a kind. */
  function plugin(command, { node, container, pod, ip, ipam }) {
    const configuration = {
      cniVersion: '1.0.0',
      name: NETWORK,
      type: 'calico',
      nodename: node,
      ipam: { type: 'calico-ipam', ...ipam },
      kubernetes: { kubeconfig: sandbox.kubeconfig },
      ipam_lock_file: join(folder, `${node}.lock`),
      log_file_path: join(folder, 'cni.log'),
    };
    const args = [
      'IgnoreUnknown=1',
      pod && `K8S_POD_NAMESPACE=default;K8S_POD_NAME=${pod}`,
      ip && `IP=${ip}`,
    ];
    return run('calico-ipam', [], JSON.stringify(configuration), {
      CNI_COMMAND: command,
      CNI_CONTAINERID: container,
      CNI_NETNS: join(folder, 'no-namespace'),
      CNI_IFNAME: 'eth0',
      CNI_PATH: folder,
      CNI_ARGS: args.filter(Boolean).join(';'),
    });
  }

  const calicoctl = (args, input = '') => run('calicoctl', args, input);

  return {
    calicoctl,
    /** Resolves to the addresses that the container was given. */
    add: async (request) =>
      JSON.parse(await plugin('ADD', request)).ips.map(({ address }) => address.split('/')[0]),
    del: (request) => plugin('DEL', request),

    async apply(objects) {
      const typed = objects.map((object) => ({ apiVersion: 'projectcalico.org/v3', ...object }));
      if (objects.length > 0) await calicoctl(['apply', '--filename=-'], JSON.stringify(typed));
    },
    get: async (kind) => JSON.parse(await calicoctl(['get', kind, '--output=json'])).items ?? [],

    /** The lines of `calicoctl ipam check` that tell of a fault. Its total leaves out the last two kinds. */
    async faults() {
      const report = await calicoctl(['ipam', 'check', '--show-problem-ips']);
      expect(report).toContain('Check complete');
      const fault =
        /^ +\S+ (leaked;|in use by|has multiple owners|is in use in a block)|found [1-9]\d* problems/;
      return report.split('\n').filter((line) => fault.test(line));
    },

    startControllers(enabled, program = 'calico-kube-controllers') {
      const command = confined(program, [`--status-file=${join(folder, 'status.json')}`]);
      const daemon = network.start('kube-controllers', command, { ...env, ENABLED_CONTROLLERS: enabled });
      const scans = () => daemon.output.match(SCAN)?.length ?? 0;
      return {
        daemon,
        metrics: async () =>
          (await fetch(`http://127.0.0.1:${await network.publish(METRICS_PORT)}/metrics`)).text(),
        /** Resolves once `read` has given the same through three grace periods of its scans. */
        async settled(read) {
          for (let before; ;) {
            const [now, enough] = [JSON.stringify(await read()), scans() + 6];
            if (now === before) return;
            before = now;
            await daemon.until(async () => scans() >= enough);
          }
        },
      };
    },
  };
}
