// One test file, because loading Pawl's modules takes longer than most of these parts do.
import './zone-aware-update/order.ts';
import './zone-aware-update/stale-batches.ts';
import './zone-aware-update/recovery.ts';
import './zone-aware-update/resource.ts';
import './zone-aware-update/crd.ts';
import './zone-aware-update/gates.ts';
import './zone-aware-update/approvals.ts';
