// The Go controllers that Pawl replaces, from the folder that PAWL_REAL_BIN names. They listen only on loopback.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { freePort } from '../../dist/sandbox/workspace.js';

const quoted = (text) => `'${text.replaceAll("'", `'\\''`)}'`;

const klusterlet = async (flags) =>
  `klusterlet --kubeconfig="$KUBECONFIG" --namespace=open-cluster-management --listen=127.0.0.1:${await freePort()} --disable-leader-election ${flags}`;

// The scenario's KubeControllersConfiguration turns off the only port that this program opens.
const calico = (name, variables) => ({
  controller: 'calico-node',
  name,
  program: 'calico-kube-controllers',
  variables: `DATASTORE_TYPE=kubernetes ENABLED_CONTROLLERS=node ${variables}`,
  args: async () => '--status-file="$KUBECONFIG.status"',
});

const ORIGINALS = [
  {
    controller: 'zone-aware-update',
    name: 'Original',
    program: 'zone-aware-controllers',
    // Its budgets would open a webhook server on every address.
    variables: 'CONTROLLERS=zau',
    args: async () => '--metrics-bind-address=0 --health-probe-bind-address=0 --zap-log-level=info',
  },
  {
    controller: 'klusterlet',
    name: 'Original',
    program: 'ocm-registration-operator',
    args: () => klusterlet(''),
  },
  {
    controller: 'klusterlet',
    name: 'Original, no rate limit',
    program: 'ocm-registration-operator',
    args: () => klusterlet('--kube-api-qps=10000 --kube-api-burst=10000'),
  },
  calico('Original', ''),
  // Its 500 requests a second are fixed, but its burst is not. It releases from as many blocks at once as GOMAXPROCS.
  calico('Original, no rate limit', 'K8S_CLIENT_BURST=1000000 GOMAXPROCS=16'),
];

/** Each one that is in the folder, with its shell command. */
export function originalsOf(controller) {
  const folder = process.env.PAWL_REAL_BIN;
  const present = ORIGINALS.filter(
    (each) => each.controller === controller && folder && existsSync(join(folder, each.program)),
  );
  return Promise.all(
    present.map(async ({ name, program, variables = '', args }) => ({
      name,
      command: `env ${variables} ${quoted(join(folder, program))} ${await args()}`,
    })),
  );
}
