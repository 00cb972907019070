// Consolidation's passes, in process. The parts share one API server, whose start is most of this file's time.
import './provisioner/reporting.ts';
import './provisioner/removal.ts';
import './provisioner/races.ts';
import './provisioner/interruptions.ts';
