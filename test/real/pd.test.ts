// Needs: pd-server
// Pawl's PD client, and its verdicts on what the client reads, against real PD processes.
import './pd/health.ts';
import './pd/settings.ts';
