import { dirname, relative, resolve } from 'node:path';
import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import ts from 'typescript-eslint';

/** Each source folder, and the folders that it may import. */
const layers = {
  domain: [],
  clients: ['domain'],
  workflows: ['domain'],
  activities: ['domain', 'clients'],
  starters: ['domain', 'clients', 'workflows', 'activities', 'sandbox'],
  workers: ['domain', 'clients', 'workflows', 'activities', 'starters'],
  sandbox: ['domain', 'clients'],
  cli: ['domain', 'clients', 'workflows', 'activities', 'starters', 'workers', 'sandbox'],
  api: ['domain', 'clients', 'workflows', 'activities', 'starters', 'sandbox', 'cli'],
};
const folders = [...Object.keys(layers), 'controllers'];

function importRules(folder) {
  const patterns = folders
    .filter((other) => other !== folder && !layers[folder].includes(other))
    .map((other) => ({
      regex: `^(\\.\\./)+${other}/`,
      message: `${folder}/ may not import ${other}/; see docs/architecture.md.`,
      allowTypeImports: folder === 'workflows' && other === 'activities',
    }));
  if (folder === 'workflows') patterns.push({ regex: '^node:', message: 'Workflows must be deterministic.' });
  return {
    files: [`${folder}/**`],
    rules: { '@typescript-eslint/no-restricted-imports': ['error', { patterns }] },
  };
}

/** A built-in controller imports what a user's could: its own files, Pawl's entry points and other packages. */
const ownFolder = {
  create(context) {
    const home = /^.*\/controllers\/[^/]+/.exec(context.filename)[0];
    function check({ source }) {
      const path = source?.value;
      if (path === undefined) return;
      const outside = /^[./]/.test(path)
        ? relative(home, resolve(dirname(context.filename), path)).startsWith('..')
        : /^(@temporalio\/|pawl\/(?!(workflow|testing)$))/.test(path);
      const message =
        'A controller imports only its own folder, pawl, pawl/workflow, pawl/testing and other packages.';
      if (outside) context.report({ node: source, message });
    }
    const nodes = [
      'ImportDeclaration',
      'ImportExpression',
      'TSImportType',
      'ExportNamedDeclaration',
      'ExportAllDeclaration',
    ];
    return Object.fromEntries(nodes.map((node) => [node, check]));
  },
};

export default defineConfig(
  { ignores: ['**/dist'] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  {
    files: folders.map((folder) => `${folder}/**/*.ts`),
    extends: [ts.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-confusing-void-expression': ['error', { ignoreArrowShorthand: true }],
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
      '@typescript-eslint/switch-exhaustiveness-check': [
        'error',
        { considerDefaultExhaustiveForUnions: true },
      ],
    },
  },
  Object.keys(layers).map(importRules),
  {
    files: ['controllers/*/**'],
    plugins: { pawl: { rules: { 'own-folder': ownFolder } } },
    rules: { 'pawl/own-folder': 'error' },
  },
  { files: ['examples/**/*.ts'], extends: [ts.configs.strict] },
  { files: ['test/**'], extends: [ts.configs.recommended], languageOptions: { globals: globals.jest } },
);
