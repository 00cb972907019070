// The cluster that hosted agents manage: a third API server, with Kubernetes' controllers and no nodes.
import { readFileSync } from 'node:fs';
import { inlineKubeconfig, startApiServer, startControllers } from '../../../sandbox/control-plane.ts';
import { Workspace } from '../../../sandbox/workspace.ts';
import { reach } from './site.ts';

const home = new Workspace();
afterAll(() => home.close());

const api = await startApiServer(home);
await startControllers(home, api);
reach.push(api.admin.server);

export const managed = api.kube;
export const destroyManagedCluster = () => home.close();
export const managedKubeconfig = (server = api.admin.server) =>
  inlineKubeconfig(server, readFileSync(api.admin.caFile), { token: api.admin.token });
