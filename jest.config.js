// The servers that tests start inherit these, and then leave more of a small machine to the tests.
process.env.GOGC ??= '400';
process.env.ETCD_UNSAFE_NO_FSYNC ??= 'true';

const project = {
  runtime: '<rootDir>/test/support/jest-runtime.cjs',
  extensionsToTreatAsEsm: ['.ts'],
  moduleNameMapper: {
    '^pawl$': '<rootDir>/api/index.ts',
    '^pawl/(testing|workflow)$': '<rootDir>/api/$1.ts',
  },
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2022', parser: { syntax: 'typescript' } } }] },
};

/** These share one control plane and one Temporal. */
const stack = {
  ...project,
  globalSetup: '<rootDir>/test/support/global-setup.js',
  globalTeardown: '<rootDir>/test/support/global-teardown.js',
};

// docs/testing.md says what belongs in each project.
export default {
  // Tests on the real stack mostly wait, so a few run at once; more would starve a small machine.
  maxWorkers: 2,
  maxConcurrency: 3,
  testSequencer: '<rootDir>/test/support/sequencer.js',
  testTimeout: 300_000,
  projects: [
    { ...project, displayName: 'unit', testMatch: ['<rootDir>/test/unit/*.test.ts'] },
    {
      ...stack,
      displayName: 'stack',
      testMatch: ['<rootDir>/test/{steps,workflows,controllers,runtime,cli,deploy}/*.test.ts'],
      testPathIgnorePatterns: ['\\.(long|release)\\.test\\.ts$'],
    },
    { ...stack, displayName: 'long', testMatch: ['<rootDir>/test/*/*.long.test.ts'] },
    { ...stack, displayName: 'release', testMatch: ['<rootDir>/test/*/*.release.test.ts'] },
    { ...project, displayName: 'real', testMatch: ['<rootDir>/test/real/*.test.ts'] },
    {
      ...project,
      displayName: 'faults',
      testMatch: ['<rootDir>/test/faults/*.test.ts'],
      setupFiles: ['<rootDir>/test/faults/harness/own-sandbox.js'],
    },
  ],
};
