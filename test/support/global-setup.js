// Starts the one sandbox that all test files share. Each file keeps to its own namespaces and cluster name.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { Temporal } from '../../dist/clients/temporal/connection.js';
import { SearchAttributes } from '../../dist/clients/temporal/search-attributes.js';
import { findProgram } from '../../dist/sandbox/programs.js';
import { sandboxCrds, startSandbox } from '../../dist/sandbox/sandbox.js';
import { startTemporal } from '../../dist/sandbox/temporal.js';
import { Workspace } from '../../dist/sandbox/workspace.js';
import { controllers } from '../../dist/controllers/index.js';

/** With TEST_CRD_DIR, a CRD of the same name anywhere under that folder replaces Pawl's own. */
function chooseCrd(own) {
  const folder = process.env.TEST_CRD_DIR;
  if (!folder || own.spec.group.endsWith('pawl.dev')) return own;
  const candidates = readdirSync(folder, { recursive: true })
    .filter((file) => file.includes(own.spec.names.plural))
    .sort();
  const found = candidates
    .map((file) => parse(readFileSync(join(folder, file), 'utf8')))
    .find((crd) => crd?.apiVersion === own.apiVersion && crd.metadata.name === own.metadata.name);
  if (!found) throw new Error(`TEST_CRD_DIR holds no CRD named ${own.metadata.name}`);
  return found;
}

/** The runtime's tests run on this one. A first start is tested in a namespace of its own. */
async function startUntunedTemporal(workspace) {
  const { address, uiUrl } = await startTemporal(workspace, { untuned: true });
  const temporal = new Temporal({ namespace: 'default', connection: { address } });
  await new SearchAttributes(temporal, console).ensure().finally(() => temporal.close());
  return { address, uiUrl };
}

export default async function setup() {
  for (const program of ['kubectl', 'moto_server', 'prometheus', 'helm', 'docker-compose', 'temporal'])
    await findProgram(program);
  const workspace = (globalThis.workspace = new Workspace());
  try {
    const guests = controllers.map((each) => ({
      ...each,
      crds: sandboxCrds([each]).map(chooseCrd),
      borrowedCrds: [],
    }));
    // Each file of Cluster tests has a data plane of its own.
    const [{ admin, kubeconfig, temporal, env }, untuned] = await Promise.all([
      startSandbox(workspace, guests, { unsimulated: ['cluster'] }),
      startUntunedTemporal(workspace),
    ]);
    for (const name of Object.keys(env)) if (env[name] === undefined) delete process.env[name];
    process.env.TEST_SANDBOX = JSON.stringify({
      admin,
      kubeconfig,
      address: temporal.address,
      uiUrl: temporal.uiUrl,
      untuned,
    });
  } catch (error) {
    await workspace.close();
    throw error;
  }
}
