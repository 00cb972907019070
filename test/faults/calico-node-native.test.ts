// A cluster as a migration leaves it, so that every step has to choose between the two groups.
import { KubernetesDatastore } from '../../controllers/calico-node/clients/kubernetes-datastore.ts';
import { NATIVE, NATIVE_CRDS } from '../../controllers/calico-node/domain/resource.ts';
import { standInCrd } from '../../domain/crd.ts';
import { installCrds } from '../../sandbox/sandbox.ts';
import { Ipam } from '../support/calico.ts';
import { kube } from '../support/stack.ts';
import { calicoFaultTests } from './calico-scenario.ts';

await Promise.all(Object.values(NATIVE_CRDS).map((type) => installCrds(kube, [standInCrd(type)])));
await new Ipam(new KubernetesDatastore(kube)).put('information', 'default', { datastoreReady: false });

calicoFaultTests(NATIVE);
