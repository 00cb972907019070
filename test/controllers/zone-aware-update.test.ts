// These share one Pawl, which costs more to start than most of them do to run.
import './zone-aware-update/order.ts';
import './zone-aware-update/stale-batches.ts';
import './zone-aware-update/recovery.ts';
import './zone-aware-update/resource.ts';
import './zone-aware-update/cost.ts';
