// Needs: calico-ipam, calicoctl, calico-kube-controllers
import { openSite } from './calico/site.ts';
import { datastoreTests } from './calico/suite.ts';

datastoreTests(await openSite('etcdv3'));
