// Needs: calico-ipam, calicoctl, calico-kube-controllers, calico-native-crds
import { NATIVE } from '../../controllers/calico-node/domain/resource.ts';
import { applyCrds } from './calico/crds.ts';
import { openSite } from './calico/site.ts';
import { datastoreTests } from './calico/suite.ts';

await applyCrds('calico-native-crds');
datastoreTests(await openSite('kubernetes', NATIVE));
