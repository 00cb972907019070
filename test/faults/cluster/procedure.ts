// Runs one of the Cluster's procedures under faults, with each version of the simulated operator.
import { Clusters } from '../../../controllers/cluster/domain/resource.ts';
import { crdFor } from '../../../domain/resource.ts';
import { nameKubernetesWrite } from '../../../testing/faults/traffic.ts';
import { startSite } from '../../support/cluster-site.ts';
import { OPERATORS } from '../../support/cluster.ts';
import { deleteIfPresent } from '../../support/objects.ts';
import { apiProxy } from '../../support/proxies.ts';
import { sandbox } from '../../support/stack.ts';
import { faultTests } from '../harness/suite.ts';

const FIELDS = Object.keys(
  crdFor(Clusters).spec.versions[0].schema.openAPIV3Schema.properties.spec.properties,
);

/** Claims and volumes end in random letters, and a store's id differs from copy to copy. */
const nameWrite = (exchange) =>
  nameKubernetesWrite(exchange)
    ?.replace(/(?<=(pd|tikv)-\d{3})[\da-f-]+|(?<=db-(pd|tikv)-\d)-[\da-f]{8}/, '')
    .replace(/(?<=\/store\/)\d+/, '');

/** The parts of a copy that all procedures share. `ids` gets the id of each life. */
export function lifeOf(shop, ids: string[]) {
  return {
    resource: { type: Clusters, key: shop.key(shop.name) },
    workflows: [`cluster/${shop.namespace}/${shop.name}`],
    aliases: () => ids,
    close: () => deleteIfPresent(Clusters, shop),
  };
}

/** `stage(site, copy, flags)` describes one copy. `watch(site)` is called once, and its result is `site.referee`. */
export function procedureTests({ stage, watch = () => undefined, keyWrites }) {
  describe.each(Object.entries(OPERATORS))('under operator %s', (operator, flags) =>
    faultTests({
      variant: true,
      lanes: 8,
      strikes: 6,
      fixed: Object.fromEntries(FIELDS.map((field) => [field, 'cluster.test.ts answers for it'])),
      keyWrites: keyWrites(operator),
      async prepare() {
        const plane = await apiProxy(sandbox.admin);
        const site = await startSite({ planeServer: plane.server });
        site.referee = watch(site);
        return {
          installation: site.installation,
          api: site.control,
          others: [{ proxy: plane, nameWrite }],
          copy: (id) => stage(site, id, flags),
        };
      },
      unconditional: {
        writes: /^(POST namespaces\/|PATCH (namespaces|storageclasses|nodepools)\/)/,
        landBefore: /^DELETE namespaces\//,
      },
      guards: [],
    }),
  );
}
