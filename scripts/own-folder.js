import { dirname, relative, resolve } from 'node:path';

/** An ESLint rule. A built-in controller imports what a user's could: its own files, Pawl's entry points and other packages. */
export const ownFolder = {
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
