// Needs: ocm-registration, ocm-work, ocm-registration-operator, ocm-server, ocm-hub-crds
// Real agents, one Klusterlet in each mode, that join through the hub's gRPC server.
import { klusterlet } from '../../controllers/klusterlet/controller.ts';
import { installCrds } from '../../sandbox/sandbox.ts';
import { BOOTSTRAP, Edge, SINGLETON } from '../support/klusterlet.ts';
import { kube } from '../support/stack.ts';
import { accept, approve, bootstrap, pendingRequest, startGrpcServer } from './ocm/hub.ts';
import { connected, deliver, installation, reach, reaches, soon, stage, startPawl } from './ocm/site.ts';

await installCrds(kube, klusterlet.crds);
const [grpc] = await Promise.all([startGrpcServer(), startPawl()]);
reach.push(grpc.address);

const [pair, single] = [new Edge(installation), new Edge(installation)];
const both = (body) => () => Promise.all([pair, single].map(body));

stage(
  'the agents join, and the hub condition follows what the gRPC server allows',
  both(async (k) => {
    await k.install({
      ...(k === single && SINGLETON),
      clusterName: k.name,
      registrationConfiguration: { registrationDriver: { authType: 'grpc' } },
      workConfiguration: { statusSyncInterval: '2s' },
    });
    await k.putSecret(BOOTSTRAP, { kubeconfig: bootstrap, 'config.yaml': grpc.bootstrap });
    expect((await pendingRequest(k.name)).spec.signerName).toBe('open-cluster-management.io/grpc');
    await approve(k.name);
    await reaches(k, { HubConnectionDegraded: 'True BootstrapSecretFunctional,HubKubeConfigUnauthorized' });
    await accept(k.name);
    await connected(k);
  }),
);

stage(
  'a ManifestWork is delivered',
  both((k) => deliver(k.name)),
);

stage('the hub condition says when the gRPC server is down', async () => {
  await grpc.daemon.stop('SIGKILL');
  await soon(async () => {
    await single.workflow.reconciled();
    await single.shows({ HubConnectionDegraded: 'True BootstrapSecretFunctional,HubKubeConfigError' });
  });
});
