import type { Kube } from '../../clients/kubernetes/client.ts';
import type { ResourceType } from '../../domain/kubernetes.ts';
import { isOfKind, Suspensions, type Suspension } from '../../domain/suspension-kind.ts';
import { oneLine } from '../../domain/text.ts';
import type { Controller } from '../../starters/controller.ts';
import { run, type Check, type Finding } from './doctor-check.ts';
import { allKinds, type Kind } from './resources.ts';

/** If a Suspension stops nothing, the reason and the fix. */
function findIdle(suspension: Suspension, types: ResourceType[]): Finding | undefined {
  const { kind, namespace, name } = suspension.spec;
  if (!kind) return undefined;
  const type = types.find((each) => isOfKind(suspension, each.kind));
  if (!type) {
    return {
      detail: `it stops nothing, since no loaded controller has the kind ${oneLine(kind)}`,
      fix: `set spec.kind to one of ${[...new Set(types.map((each) => each.kind))].join(', ')}, or pass the --load that the workers have`,
    };
  }
  if (namespace && !type.namespaced)
    return {
      detail: `it stops nothing, since a ${type.kind} is in no namespace`,
      fix: 'remove spec.namespace',
    };
  if (type.virtual !== 'singleton' || !name) return undefined;
  return { detail: `it stops nothing, since the one ${type.kind} has no name`, fix: 'remove spec.name' };
}

/** Checks the Suspension CRD if a controller has a virtual kind, and reports each Suspension that stops nothing. */
export async function checkSuspensions(
  kube: Kube,
  controllers: Controller[],
  kinds: Kind[],
): Promise<Check[]> {
  const virtual = allKinds(controllers).flatMap(({ type }) => (type.virtual ? type.kind : []));
  let suspensions: Suspension[] = [];
  const access = 'run as someone who may list suspensions.pawl.dev';
  const crd = await run('CRD for suspensions', access, async () => {
    if (!(await kube.serves(Suspensions))) {
      return {
        detail: `Suspension is not served, so a suspension of ${virtual.join(' or ')} cannot be stored`,
        fix: 'pawl crds | kubectl apply -f -',
      };
    }
    suspensions = await kube.list(Suspensions);
    return { detail: 'Suspension is served' };
  });
  const types = kinds.map(({ type }) => type);
  const idle = suspensions.flatMap((suspension) => {
    const finding = findIdle(suspension, types);
    return finding ? { check: `Suspension ${suspension.metadata.name}`, ok: false, ...finding } : [];
  });
  return virtual.length > 0 ? [crd, ...idle] : idle;
}
