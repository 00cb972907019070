// States for the pure decisions.
import { readBlock } from '../../controllers/calico-node/domain/block.ts';
import { readConfiguration } from '../../controllers/calico-node/domain/configuration.ts';
import { readPod } from '../../controllers/calico-node/domain/pod.ts';
import { rulesOf } from '../../controllers/calico-node/domain/rules.ts';
import { blockSpec } from './calico.ts';

export const stored = (spec, metadata = {}, rest = {}) => ({
  metadata: { name: 'x', ...metadata },
  spec,
  ...rest,
});

export const block = (cidr, node, owners = [], changes = {}) =>
  readBlock(stored({ ...blockSpec(cidr, node, owners), ...changes }, { name: cidr }));

export const rules = (node = {}, settings = {}) =>
  rulesOf(readConfiguration(stored({ controllers: { node } }), settings), {});

export const pod = (nodeName, ips = [], { phase = 'Running', ...metadata } = {}) =>
  readPod({
    metadata: { uid: 'u', ...metadata },
    spec: { nodeName },
    status: { phase, podIPs: ips.map((ip) => ({ ip })) },
  });

export const N1 = {
  name: 'n1',
  kubernetesName: 'n1',
  labels: {},
  addresses: [],
  tunnels: [],
  interfaces: [],
};
export const GONE = { node: undefined, kubernetesLabels: undefined };

/** Of the node n1. `pods` are by name, in the namespace default. */
export const state = (blocks, { pods = {}, ...rest } = {}) => ({
  ...{ name: 'n1', node: N1, kubernetesLabels: {}, rules: rules(), blocks, affinities: [], endpoints: [] },
  pod: (key) => pods[key.replace('default/', '')],
  ...rest,
});
