import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import ts from 'typescript-eslint';
import { ownFolder } from './scripts/own-folder.js';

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
  testing: ['domain', 'clients', 'activities', 'starters', 'sandbox', 'cli'],
  api: ['domain', 'clients', 'workflows', 'activities', 'starters', 'sandbox', 'cli', 'testing'],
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
  { files: ['{examples,template}/**/*.ts'], extends: [ts.configs.strict] },
  { files: ['test/**'], extends: [ts.configs.recommended], languageOptions: { globals: globals.jest } },
);
