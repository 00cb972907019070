import { follow } from '../../clients/kubernetes/follow.ts';
import { crdName } from '../../domain/crd.ts';
import type { Installation } from '../installation.ts';
import { Source } from './source.ts';
import type { TrackerPorts } from './tracker.ts';

type Host = Pick<Installation, 'controllers' | 'kube' | 'scope' | 'log' | 'signal'> & {
  readiness: Omit<Installation['readiness'], 'during'>;
};

/** Gives trackers their watches. Trackers that ask for the same watch share one. */
export function sharedSources(
  host: Host,
  watchTimeoutMs: number,
): { sources: ReadonlyMap<string, Source>; ports: Pick<TrackerPorts, 'watch' | 'follow'> } {
  const { controllers, kube, scope, signal } = host;
  const sources = new Map<string, Source>();
  const served = new Set(controllers.flatMap(({ crds }) => crds.map(({ metadata }) => metadata.name)));
  const following = { watchTimeoutMs, signal };

  function source(id: string, create: () => Source): Source {
    const shared = sources.get(id) ?? create();
    sources.set(id, shared);
    return shared;
  }

  const ports: Pick<TrackerPorts, 'watch' | 'follow'> = {
    watch(type, { labelSelector, name }) {
      const selection = { labelSelector, fieldSelector: name && `metadata.name=${name}` };
      const selector = Object.values(selection).filter(Boolean).join(',');
      const options = { namespace: scope.namespace, ...following };
      const start = (each: Source): Promise<void> => follow(kube, type, { ...options, ...selection }, each);
      const about = { kind: type.kind, name: type.plural, selector, ours: served.has(crdName(type)) };
      return source(`${type.apiVersion}/${type.plural}?${selector}`, () => new Source(about, start, host));
    },
    follow(name, feed) {
      const start = (each: Source): Promise<void> => feed(each, { ...following, kube: kube.readOnly() });
      return source(name, () => new Source({ kind: name, name, selector: '' }, start, host));
    },
  };
  return { sources, ports };
}
