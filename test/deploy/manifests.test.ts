// "pawl manifests" and the chart, which must make the same objects.
import { parse, parseAllDocuments } from 'yaml';
import { render } from '../support/chart.ts';
import { pawl } from '../support/pawl.ts';

const documents = (text) => parseAllDocuments(text).map((document) => document.toJS());
const IMAGE = '--image=registry.test:5000/team/site:1.2';
const OWN = ['--load=test/fixtures/mailer.js', '--mailer-host=smtp.test'];

/** Leaves out what only Helm has, and reads settings as Pawl does, as text. */
function comparable(objects) {
  const plain = (key, value) => {
    if (/^(app.kubernetes.io\/(version|managed-by)|pawl.dev\/settings-checksum)$/.test(key)) return undefined;
    return key === 'pawl.yaml' ? parse(value, { schema: 'failsafe' }) : value;
  };
  const byName = objects.map((object) => {
    if (/Role/.test(object.kind)) delete object.metadata.labels;
    return [`${object.kind} ${object.metadata.name}`, JSON.parse(JSON.stringify(object, plain))];
  });
  return Object.fromEntries(byName);
}

test.concurrent.each([
  ['the default controllers', []],
  [
    'a webhook',
    ['--controllers=zone-disruption-budget,zone-aware-update', '--namespace=007', '--cluster-name=prod'],
  ],
  [
    'one namespace',
    ['--namespace=007', '--tidb-allow-in-cluster=true', '--shutdown-grace=2m', '--suspend-signals=false'],
  ],
  [
    'a controller of one’s own beside a built-in',
    [...OWN, '--controllers=mailer,klusterlet', '--mailer-audit=1'],
  ],
])('%s: the objects are those of the chart with the printed values', async (_, flags) => {
  const args = ['manifests', IMAGE, '--install-namespace=default', ...flags];
  const [objects, values] = await Promise.all([pawl(args), pawl([...args, '--helm-values'])]);
  expect([objects.code, values.code]).toEqual([0, 0]);
  expect(comparable(documents(objects.stdout))).toEqual(
    comparable(await render(documents(values.stdout)[0])),
  );
});

test('a controller gets just the rules that its settings need, and its secret only by reference', async () => {
  const env = { PAWL_MAILER_TOKEN: 'hunter2-hunter2', MAIL_FROM: 'me@laptop.test' };
  const { stdout, stderr } = await pawl(['manifests', IMAGE, ...OWN], env);
  const objects = comparable(documents(stdout));

  const granted = objects['ClusterRole pawl:pawl:pawl-mailer'].rules.flatMap(({ resources }) => resources);
  expect(granted).toEqual(['namespaces', 'suspensions', 'mails', 'mails/status', 'events']);
  expect(objects['ConfigMap pawl-mailer'].data['pawl.yaml']).toEqual({
    controllers: 'mailer',
    mailerHost: 'smtp.test',
  });
  expect(objects['Deployment pawl-mailer'].spec.template.spec.containers[0].env.slice(2)).toEqual([
    { name: 'PAWL_LOAD', value: 'test/fixtures/mailer.js' },
    {
      name: 'PAWL_MAILER_TOKEN',
      valueFrom: { secretKeyRef: { name: 'pawl-settings', key: 'PAWL_MAILER_TOKEN', optional: false } },
    },
  ]);
  expect(stderr).toContain(
    'kubectl create secret generic pawl-settings --namespace pawl --from-literal=PAWL_MAILER_TOKEN=',
  );
  expect(stdout + stderr).not.toContain('hunter2');
});

test.concurrent.each([
  [['--image=Not an image'], '--image must be'],
  [[IMAGE, '--name=My_App'], '--name must be'],
  [[IMAGE, '--temporal-address=https://temporal'], '--temporal-address must be HOST:PORT'],
  [[IMAGE, OWN[0]], '--mailer-host or PAWL_MAILER_HOST is required'],
])('%j is refused', async (flags, message) =>
  expect(await pawl(['manifests', ...flags])).toEqual({
    code: 2,
    stdout: '',
    stderr: expect.stringContaining(message),
  }),
);
