// Temporal UI in a real browser. With SCREENSHOT_DIR set, it also saves the pictures that the runbook shows.
import { join } from 'node:path';
import { chromium } from 'playwright-core';
import which from 'which';
import { eventually } from '../support/eventually.ts';
import { Installation } from '../support/pawl.ts';
import { apiProxy } from '../support/proxies.ts';
import { Rollout } from '../support/rollout.ts';
import { sandbox } from '../support/stack.ts';
import { createUser } from '../support/users.ts';

const user = await createUser('delete pods', 'pawl-worker');
const api = await apiProxy({ ...sandbox.admin, as: user });
const installation = new Installation([], { KUBECONFIG: api.kubeconfig });
installation.name = 'prod';
await installation.start('run');

const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM ?? (await which('chromium')),
  args: ['--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'],
});
afterAll(() => browser.close());
const page = await browser.newPage({ viewport: { width: 1400, height: 1000 } });

async function screenshot(name, height = 1000) {
  if (process.env.SCREENSHOT_DIR)
    await page.screenshot({
      path: join(process.env.SCREENSHOT_DIR, `${name}.png`),
      clip: { x: 0, y: 0, width: 1400, height },
    });
}

test('someone on call finds a stuck resource, reads the cause, sends retry, and it settles', async () => {
  const rollout = await Rollout.create(installation, { replicas: 6, namespace: 'db' });
  const { workflow } = rollout;
  await rollout.roll();
  await workflow.reaches('Stuck');
  // After this many failures the backoff is minutes long, so only the signal can move it on in time.
  while ((await workflow.reconciled()).failures < 6);

  const link = page.getByRole('link', { name: workflow.id });
  await eventually(async () => {
    await page.goto(/http:\S+/.exec((await installation.cli('get -A')).stderr)[0]);
    await link.waitFor({ timeout: 5_000 });
  });
  await page.getByTestId('workflows-summary-table-configuration-button').click();
  // The last button of each entry adds or removes that column.
  for (const column of ['Run ID', 'Type', 'Start', 'End', 'PawlReason']) {
    const entry = page.getByRole('listitem').filter({ has: page.getByText(column, { exact: true }) });
    await entry.getByRole('button').last().click();
  }
  await page.keyboard.press('Escape');
  await page.getByRole('cell', { name: /pods .web-3. is forbidden/ }).waitFor();
  await page.reload();
  await link.waitFor();
  await screenshot('stuck-list', 360);
  await link.click();
  await page
    .getByRole('button', { name: /delete 1 pod in us-east-1a \(web-3\)/ })
    .first()
    .waitFor();
  await page
    .getByRole('button', { name: /pods .web-3. is forbidden/ })
    .first()
    .waitFor();
  await screenshot('stuck-timeline');

  await page.getByRole('tab', { name: 'User Metadata' }).click();
  const details = page.frameLocator('iframe[src*="Stuck"]');
  await details.getByText(/User .pawl-worker. cannot delete resource .pods./).waitFor();
  await screenshot('stuck-details');

  await createUser('', user);
  await page.getByRole('button', { name: 'More Actions' }).click();
  await page.getByRole('menuitem', { name: 'Send a Signal' }).click();
  await page.getByRole('button', { name: 'Select a signal' }).click();
  await page.getByRole('option', { name: 'retry' }).click();
  await page.getByRole('dialog').getByRole('button', { name: 'Submit' }).click();
  await rollout.finished();
  expect((await workflow.signals()).filter((name) => name === 'retry')).toHaveLength(2);
});

test('the link that describe prints leads to a pending step, which can be reset from there', async () => {
  const rollout = await Rollout.create(installation, { replicas: 1 });
  const { url } = JSON.parse(
    (await installation.cli(`describe zau/web -n ${rollout.namespace} -o json`)).stdout,
  );
  // A long Retry-After parks the step between its attempts.
  const allow = api.intercept(new RegExp(`^GET .*/${rollout.namespace}/statefulsets/`), ({ refuse }) =>
    refuse(429, 'too many requests', { 'retry-after': '600' }),
  );
  await rollout.workflow.handle.signal('reconcile');
  await eventually(async () =>
    expect((await rollout.workflow.handle.describe()).raw.pendingActivities[0].attempt).toBe(2),
  );
  allow();

  await page.goto(url);
  await page.getByRole('tab', { name: /Pending Activities/ }).click();
  await page.getByText('too many requests').first().waitFor();
  await page.getByRole('button', { name: 'Reset', exact: true }).click();
  await page.getByRole('dialog').getByRole('button', { name: 'Reset' }).click();
  expect(await rollout.workflow.idle()).toMatchObject({ state: 'Settled', failures: 0 });
});
