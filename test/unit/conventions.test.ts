// What CONTRIBUTING.md asks of every built-in controller.
import { existsSync, readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { onCallSettings } from '../../cli/on-call/settings.ts';
import { apiGroup } from '../../domain/kubernetes.ts';
import { crdName } from '../../domain/crd.ts';
import { controllers } from '../../controllers/index.ts';
import { processSettings } from '../../workers/settings.ts';

function missingFrom(page, settings) {
  const text = readFileSync(page, 'utf8');
  return Object.keys(settings).filter((name) => !text.includes(`| \`${name}\``));
}

test('the docs name every shared setting', () =>
  expect(missingFrom('docs/settings.md', { ...processSettings, ...onCallSettings })).toEqual([]));

describe.each(controllers)('$name', ({ name, settings, reconcilers, crds }) => {
  const page = `docs/controllers/${name}.md`;

  test('has a page that names its settings, and that the README links to', () => {
    expect(missingFrom(page, settings)).toEqual([]);
    expect(readFileSync('README.md', 'utf8')).toContain(`(${page})`);
  });

  test('begins all of its settings with one word', () => {
    const [first, ...rest] = Object.keys(settings).map((each) => each.split(/[A-Z]/)[0]);
    expect(rest.filter((word) => word !== first)).toEqual([]);
  });

  test.each(['steps', 'controllers', 'faults'])('has a file in test/%s', (folder) =>
    expect(existsSync(`test/${folder}/${name}.test.ts`)).toBe(true),
  );

  test('has an Argo CD health check for each kind that it reports on', () => {
    const own = reconcilers
      .map(({ resource }) => resource)
      .filter((type) => crds.some(({ metadata }) => metadata.name === crdName(type)));
    expect(Object.keys(parse(readFileSync('deploy/argocd-cm.yaml', 'utf8')).data)).toEqual(
      expect.arrayContaining(
        own.map((type) => `resource.customizations.health.${apiGroup(type)}_${type.kind}`),
      ),
    );
  });
});
