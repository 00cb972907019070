// Writes docs/reference.md from the public API's declarations and their comments. Build first.
import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { format, resolveConfig } from 'prettier';
import ts from 'typescript';

const PAGE = 'docs/reference.md';
const ENTRIES = { pawl: 'index', 'pawl/workflow': 'workflow', 'pawl/testing': 'testing' };

/** Exports that are another package's. */
const LIBRARIES = {
  z: 'The package [zod](https://zod.dev).',
  Logger: 'A [pino](https://getpino.io) logger.',
};

const parse = (path) => ts.createSourceFile(path, readFileSync(path, 'utf8'), ts.ScriptTarget.Latest, true);
const nameOf = (node) => (node.name ?? node.declarationList?.declarations[0].name)?.text;
const beside = (path, specifier) => join(dirname(path), specifier.text.replace(/\.[jt]s$/, '.d.ts'));

/** The statements that declare `name`, in the file at `path` or in one that it takes the name from. */
function find(path, name) {
  const { statements } = parse(path);
  const own = statements.filter((statement) => nameOf(statement) === name);
  const source = statements.find(({ importClause, exportClause, moduleSpecifier }) => {
    const names = (importClause?.namedBindings ?? exportClause)?.elements ?? [];
    return moduleSpecifier?.text.startsWith('.') && names.some((each) => each.name.text === name);
  });
  return own.length > 0 || !source ? own : find(beside(path, source.moduleSpecifier), name);
}

/** An entry point's exports, under the `//` comments that group them. */
function groupsOf(entry) {
  const groups = [{ names: [] }];
  for (const statement of parse(`api/${entry}.ts`).statements) {
    const [, title] =
      /^\/\/ (.+)/m.exec(statement.getFullText().slice(0, statement.getLeadingTriviaWidth())) ?? [];
    if (title) groups.push({ title, names: [] });
    const declared =
      ts.getCombinedModifierFlags(statement) & ts.ModifierFlags.Export
        ? [nameOf(statement)]
        : (statement.exportClause?.name?.text ?? []);
    groups
      .at(-1)
      .names.push(...[statement.exportClause?.elements?.map(({ name }) => name.text) ?? declared].flat());
  }
  return groups.filter(({ names }) => names.length > 0);
}

function signature(node) {
  const hidden = (member) => /^(private|#|constructor\(.*Transport)/.test(member.getText());
  const text = (node.members?.filter(hidden) ?? []).reduce(
    (rest, member) => rest.replace(member.getFullText(), ''),
    node.getText(),
  );
  return text.replace(/^(export )?(declare )?/, '').replace(/import\("[^"]+"\)\./g, '');
}

function section(name, nodes) {
  const { comment, tags = [] } = nodes.findLast(({ jsDoc }) => jsDoc)?.jsDoc.at(-1) ?? {};
  const block = (code) => `\`\`\`ts\n${code}\n\`\`\``;
  const examples = tags
    .filter(({ tagName }) => tagName.text === 'example')
    .map((tag) => `Example:\n\n${block(tag.comment)}`);
  return [`#### ${name}`, comment, block(nodes.map(signature).join('\n')), ...examples].filter(Boolean);
}

/** The types that a declaration names and that no entry point exports, such as the type of a function's argument. */
function unexported(node, shown, depth = 2) {
  if (depth === 0) return [];
  const names = [
    ...signature(node)
      .replace(/\/\*[^]*?\*\//g, '')
      .matchAll(/\b[A-Z]\w+/g),
  ].map(([name]) => name);
  return [...new Set(names)].flatMap((name) => {
    const [found] = find(node.getSourceFile().fileName, name);
    // Types of one name in two files are different types.
    const id = `${found?.getSourceFile().fileName} ${name}`;
    if (!found || shown.has(id) || ts.isClassDeclaration(found)) return [];
    shown.add(id);
    return [found, ...unexported(found, shown, depth - 1)];
  });
}

async function reference() {
  const entries = Object.entries(ENTRIES).map(([specifier, entry]) => ({
    specifier,
    groups: groupsOf(entry).map(({ title, names }) => ({
      title,
      exports: names.map((name) => ({ name, nodes: find(`dist/api/${entry}.d.ts`, name) })),
    })),
  }));
  const all = entries.flatMap(({ groups }) => groups.flatMap(({ exports }) => exports));
  const shown = new Set(all.map(({ name, nodes }) => `${nodes[0]?.getSourceFile().fileName} ${name}`));

  function withItsTypes({ name, nodes }) {
    if (nodes.length === 0) return [`#### ${name}`, LIBRARIES[name]];
    const types = nodes.flatMap((node) => unexported(node, shown));
    const commented = (node) => [node.jsDoc?.at(-1).getText(), signature(node)].filter(Boolean).join('\n');
    const extra = `It names these types, which are not exported:\n\n\`\`\`ts\n${types.map(commented).join('\n\n')}\n\`\`\``;
    return [...section(name, nodes), ...(types.length > 0 ? [extra] : [])];
  }

  const parts = entries.flatMap(({ specifier, groups }) => [
    `## \`${specifier}\``,
    ...groups.flatMap(({ title, exports }) => [
      ...(title ? [`### ${title}`] : []),
      ...exports.flatMap(withItsTypes),
    ]),
  ]);
  const text = [
    '# Reference',
    'Every export of Pawl, with its signature. [API](api.md) explains how they fit together. `npm run reference` writes this page from the source.',
    ...parts,
  ].join('\n\n');
  return format(text, { ...(await resolveConfig(PAGE)), filepath: PAGE });
}

writeFileSync(PAGE, await reference());
