// Needs: calico-ipam, calicoctl, calico-kube-controllers, calico-crds
import { applyCrds } from './calico/crds.ts';
import { openSite } from './calico/site.ts';
import { datastoreTests } from './calico/suite.ts';

await applyCrds('calico-crds');
datastoreTests(await openSite('kubernetes'));
