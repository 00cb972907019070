// These share one Pawl and one moto, which cost more to start than most of them do to run.
import './cluster/cloud.ts';
import './cluster/capacity.ts';
import './cluster/admission.ts';
import './cluster/changes.ts';
import './cluster/data.ts';
import './cluster/database.ts';
import './cluster/deletion.ts';
import './cluster/dry-run.ts';
