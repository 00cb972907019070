/** `pawl/testing`: a controller on a real control plane and a real Temporal, on this machine. */

// Testing a controller.
export { eventually } from '../sandbox/eventually.ts';
export { crashTest } from '../testing/faults/crash-test.ts';
export type { Act, Copy, CrashReport, Scenario } from '../testing/faults/scenario.ts';
export { startSandbox, type Sandbox } from '../testing/sandbox.ts';
export { startSteps, type StepTester } from '../testing/steps.ts';

// For a controller's own stand-ins and demo.
export { inlineKubeconfig, type Access, type ApiServer } from '../sandbox/control-plane.ts';
export { SIMULATE, ZONES } from '../sandbox/kubelet.ts';
export { startMoto } from '../sandbox/moto.ts';
export { startPostgres } from '../sandbox/postgres.ts';
export { react } from '../sandbox/react.ts';
export type { Stage } from '../sandbox/stage.ts';
export { LOOPBACK, Workspace } from '../sandbox/workspace.ts';
