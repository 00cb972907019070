import { Crds } from '../../../domain/kubernetes.ts';
import { installCrds } from '../../../sandbox/sandbox.ts';
import { kube } from '../../support/stack.ts';
import { realObjects } from '../support/programs.ts';

/** Installs Calico's CRDs from one folder, or upgrades those that are installed. */
export async function applyCrds(folder, wanted: (name: string) => boolean = () => true) {
  const crds = realObjects(folder).filter(
    ({ metadata: { name } }) => name.endsWith('projectcalico.org') && wanted(name),
  );
  await Promise.all(crds.map((crd) => kube.apply(Crds, crd).then(() => installCrds(kube, [crd]))));
}
