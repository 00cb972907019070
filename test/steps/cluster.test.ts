// These share one data plane and one moto, which cost more to start than most of them do to run.
import './cluster/site.ts';
import './cluster/admission.ts';
import './cluster/data.ts';
import './cluster/deletion.ts';
import './cluster/changes.ts';
import './cluster/database.ts';
import './cluster/dry-run.ts';
import './cluster/settings.ts';
