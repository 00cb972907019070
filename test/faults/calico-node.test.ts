import { ORIGINAL } from '../../controllers/calico-node/domain/resource.ts';
import { calicoFaultTests } from './calico-scenario.ts';

calicoFaultTests(ORIGINAL);
