// Needs: tidb-operator-1, tidb-operator-1-crds, pd-server
import { backups } from './tidb/backups.ts';
import { repairs } from './tidb/repairs.ts';
import { sideBySide, startSite } from './tidb/site.ts';

const scenario = sideBySide(await startSite('v1'));
backups(scenario);
repairs(scenario);
