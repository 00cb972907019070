// The fault sweep alters the compiled package. It is seldom run, so this notices at once when a patch no longer fits.
import { transform } from 'esbuild';
import { NEXT_RELEASE, patchedFiles, WITHOUT } from '../faults/harness/patches.ts';

const guards = Object.entries(WITHOUT).map(([guard, patches]) => [`the build without ${guard}`, patches]);

test.each([['the next release', NEXT_RELEASE], ...guards])('%s can be made from dist', async (_, patches) => {
  for (const text of patchedFiles(patches).values()) await expect(transform(text)).resolves.toBeDefined();
});

test('a patch that does not fit is refused', () => {
  expect(() => patchedFiles([['workflows/lifecycle.js', 'no such text', '']])).toThrow(
    /0 times: no such text/,
  );
});
