const project = {
  extensionsToTreatAsEsm: ['.ts'],
  moduleNameMapper: {
    '^pawl$': '<rootDir>/api/index.ts',
    '^pawl/(testing|workflow)$': '<rootDir>/api/$1.ts',
  },
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2022', parser: { syntax: 'typescript' } } }] },
};

const stack = {
  ...project,
  globalSetup: '<rootDir>/test/support/global-setup.js',
  globalTeardown: '<rootDir>/test/support/global-teardown.js',
};

/** Kills, outages and scale, which start many processes. They are apart to keep `npm test` short. */
const LONG = [
  'runtime/(clusters|observability|outages|pressure|replicas|restored-etcd|shared-temporal|upgrade|upgrade-from-release)',
  'cli/(on-call-outages|sandbox)',
  'controllers/calico-node-(etcd|scale)',
  'controllers/cluster-(behaviour|settings)',
  'controllers/provisioner-faults',
].map((files) => `/test/${files}\\.test\\.ts$`);

export default {
  // Tests on the real stack mostly wait, so a few run at once; more would starve a small machine.
  maxWorkers: 2,
  maxConcurrency: 3,
  testTimeout: 300_000,
  projects: [
    { ...project, displayName: 'unit', testMatch: ['<rootDir>/test/unit/*.test.ts'] },
    {
      ...stack,
      displayName: 'stack',
      testMatch: ['<rootDir>/test/{controllers,runtime,cli,deploy}/*.test.ts'],
      testPathIgnorePatterns: LONG,
    },
    { ...stack, displayName: 'long', testRegex: LONG },
    {
      ...project,
      displayName: 'faults',
      testMatch: ['<rootDir>/test/faults/*.test.ts'],
      setupFiles: ['<rootDir>/test/faults/harness/own-sandbox.js'],
    },
    // Apart, because it needs a browser.
    { ...stack, displayName: 'ui', testMatch: ['<rootDir>/test/ui/*.test.ts'] },
    // Apart, because it needs the npm registry.
    { ...project, displayName: 'package', testMatch: ['<rootDir>/test/package/*.test.ts'] },
  ],
};
