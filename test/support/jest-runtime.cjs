// Jest refuses `import()` between tests, and takes the end of any concurrent test for the end of all of them.
// Pawl loads some modules on use, such as the kubeconfig's parser, so this counts the tests that are still running.
// eslint-disable-next-line @typescript-eslint/no-require-imports -- Jest loads this file with `require`.
const { default: Runtime } = require('jest-runtime');

module.exports = class extends Runtime {
  #running = 0;

  enterTestCode() {
    this.#running++;
    super.enterTestCode();
  }

  leaveTestCode() {
    this.#running = Math.max(0, this.#running - 1);
    if (this.#running === 0) super.leaveTestCode();
  }
};
