// Act mode when things go wrong. One command runs at a time in a cluster, so these tests take turns.
import './provisioner-faults/races.ts';
import './provisioner-faults/mid-drain.ts';
import './provisioner-faults/interruptions.ts';
