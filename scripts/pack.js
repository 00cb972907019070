// Packs the compiled command and API into a few files. Node takes longer to find and link several hundred small
// modules than to run them, and that was most of the time of every `pawl get`.
import { readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import { build } from 'esbuild';

const FOLDER = 'dist/packed';
/**
 * These have native parts, find files of their own at run time, or come with the others anyway. Everything else is
 * packed, and so is only a devDependency, unless Pawl's types name it.
 */
const APART = /^(@temporalio|@grpc|@google-cloud|google-auth-library|@opentelemetry|etcd3|pino)/;
/** CommonJS that every command loads. `import` would first have Node parse it all for the names of its exports. */
const REQUIRED = /^(@temporalio|@grpc)/;

const plugin = {
  name: 'pawl',
  setup(esbuild) {
    esbuild.onResolve({ filter: APART }, ({ path, importer, namespace }) => {
      if (namespace === 'required') return { external: true };
      if (!isOurs(importer)) return undefined;
      return REQUIRED.test(path) ? { path, namespace: 'required' } : { external: true };
    });
    esbuild.onLoad({ filter: /./, namespace: 'required' }, ({ path }) => ({
      contents: `module.exports = require(${JSON.stringify(path)});`,
    }));
    // A module finds its neighbours, such as its workflow bundle, from where the compiler put it.
    esbuild.onLoad({ filter: /\.js$/ }, async ({ path }) => {
      if (!isOurs(path)) return undefined;
      const home = `new URL(${JSON.stringify(relative(FOLDER, path))}, import.meta.url).href`;
      return { contents: (await readFile(path, 'utf8')).replaceAll('import.meta.url', home) };
    });
  },
};

function isOurs(path) {
  return !relative('dist', path).startsWith('..');
}

/** From outside, `pawl` is the packed copy. The built-in controllers must share the copy that imports them. */
async function linkToApi(path) {
  const api = relative(dirname(path), 'dist/api');
  const code = await readFile(path, 'utf8');
  const linked = code.replace(
    / from 'pawl(?:\/(\w+))?';/g,
    (_, entry = 'index') => ` from '${api}/${entry}.js';`,
  );
  if (linked !== code) await writeFile(path, linked);
}

for (const file of await readdir('dist/controllers', { recursive: true }))
  if (file.endsWith('.js')) await linkToApi(join('dist/controllers', file));

await rm(FOLDER, { recursive: true, force: true });
await build({
  entryPoints: {
    index: 'dist/api/index.js',
    testing: 'dist/api/testing.js',
    controllers: 'dist/controllers/index.js',
    'crash-test': 'dist/testing/faults/command.js',
  },
  outdir: FOLDER,
  bundle: true,
  splitting: true,
  minifyWhitespace: true,
  format: 'esm',
  platform: 'node',
  // Unused parts can be left out only of ES modules, and that is most of the AWS SDK.
  mainFields: ['module', 'main'],
  // The packed CommonJS modules require Node's own.
  banner: {
    js: "import { createRequire as requireFrom } from 'node:module'; const require = requireFrom(import.meta.url);",
  },
  // The Kubernetes client's copy of this package loads Node's `punycode`, which makes Node 22 and later print a warning.
  alias: { 'whatwg-url': 'node:url' },
  plugins: [plugin],
  logLevel: 'warning',
});
