// Needs: calico-ipam, calicoctl, calico-kube-controllers, calico-crds
import { installCrds } from '../../sandbox/sandbox.ts';
import { Cluster } from '../support/calico-stack.ts';
import { kube, podClaims } from '../support/stack.ts';
import { churnTests } from './calico/churn.ts';
import { comparisonTests } from './calico/comparison.ts';
import { raceTests } from './calico/races.ts';
import { openSite } from './calico/site.ts';
import { realObjects } from './support/programs.ts';

// The tests write each pod's status themselves.
podClaims.push(() => true);
const crds = realObjects('calico-crds').filter(({ spec }) => spec.group === 'crd.projectcalico.org');
await Promise.all([...crds.map((crd) => installCrds(kube, [crd])), new Cluster(kube).installKubeVirt()]);

describe.each(await Promise.all(['kubernetes', 'etcdv3'].map(openSite)))('on $type', (site) => {
  describe('the plugin and Pawl’s processes', () => churnTests(site));
  describe('the plugin in the middle of a pass', () => raceTests(site));
  describe('beside kube-controllers', () => comparisonTests(site));
});
