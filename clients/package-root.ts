import { createRequire } from 'node:module';
import { dirname } from 'node:path';

/** The folder of Pawl's own package, whether that is a clone or an installed copy. */
export const packageRoot = dirname(createRequire(import.meta.url).resolve('pawl/package.json'));
