/** Where a step finds Calico's data, and the worker's index of that data. */
import { setMaxListeners } from 'node:events';
import { aborted, type Kube, type Tools } from 'pawl';
import { openEtcd } from '../clients/connect.ts';
import type { Datastore } from '../clients/datastore.ts';
import { KubernetesDatastore } from '../clients/kubernetes-datastore.ts';
import { locate } from '../clients/locate.ts';
import type { Place } from '../domain/place.ts';
import type { ApiGroup } from '../domain/resource.ts';
import { datastoreType, type CalicoSettings } from '../domain/settings.ts';
import { directoryOf, type Directory } from './directory.ts';

export interface Site {
  store: Datastore;
  directory: Directory;
  /** Absent on etcd. */
  place?: Place;
}

/** Returns what a step calls first. A step reads and writes one API group, with an index of that same group. */
export function sitesOf(settings: CalicoSettings, tools: Tools): (kube: Kube) => Promise<Site> {
  if (datastoreType(settings) === 'etcdv3') {
    const store = openEtcd(settings);
    const site = { store, directory: directoryOf(store, tools) };
    return () => Promise.resolve(site);
  }
  let open: { group: ApiGroup; site: Site; stop: AbortController } | undefined;
  void aborted(tools.signal).then(() => open?.stop.abort());
  return async (kube) => {
    const place = await locate(kube, settings.calicoApiGroup);
    const { group } = place;
    if (group !== open?.group) {
      tools.signal.throwIfAborted();
      open?.stop.abort(new Error(`Calico’s data has moved to ${group}`));
      const stop = new AbortController();
      setMaxListeners(0, stop.signal);
      const store = new KubernetesDatastore(tools.kube, settings.calicoUsePodCidr, group);
      open = {
        group,
        stop,
        site: { store, directory: directoryOf(store, { ...tools, signal: stop.signal }) },
      };
      tools.log.info({ group }, 'found Calico’s API group');
    }
    return { ...open.site, place };
  };
}
