/** `pawl/workflow`: write a controller's pass. It is bundled into workflow code, so it imports nothing of Node's. */
export type { Conclusion } from '../domain/lifecycle.ts';
export { stepFailure } from '../workflows/failure.ts';
export { lifecycle } from '../workflows/lifecycle.ts';
export type { Pass } from '../workflows/pass.ts';
export { count, some } from '../domain/text.ts';
export { converge } from '../workflows/converge.ts';
