// Needs: tidb-operator-2, tidb-operator-2-crds, pd-server
import { backups } from './tidb/backups.ts';
import { repairs } from './tidb/repairs.ts';
import { sideBySide, startSite } from './tidb/site.ts';

const scenario = sideBySide(await startSite('v2'));
backups(scenario);
repairs(scenario);
