// A user's controller, in a folder where `pawl` is a link. It reaches Temporal by mutual TLS, with an API key and
// through a payload codec.
import { status } from '@grpc/grpc-js';
import { Temporal } from '../../clients/temporal/connection.ts';
import { Approvals } from '../../domain/approval.ts';
import { crdFor } from '../../domain/resource.ts';
import { installCrds } from '../../sandbox/sandbox.ts';
import codec from '../fixtures/codec.js';
import { eventually } from '../support/eventually.ts';
import { lampSite } from '../support/lamp.ts';
import { pawl } from '../support/pawl.ts';
import { kube, sandbox, temporal, unique, workspace } from '../support/stack.ts';
import { temporalProxy } from '../support/temporal-proxy.ts';
import { mutualTls } from '../support/tls.ts';
import { Workflow } from '../support/workflow.ts';

const fixture = (name) => workspace.path(name);

const API_KEY = 'planted-api-key';
const guarded = await temporalProxy(sandbox.address, (_, { authorization }) =>
  authorization === `Bearer ${API_KEY}` ? undefined : status.UNAUTHENTICATED,
);

const { installation, createLamp, cli } = await lampSite({
  ...(await mutualTls(guarded.address)),
  TEMPORAL_API_KEY: API_KEY,
  PAWL_PAYLOAD_CODEC: fixture('codec.js'),
});
const running = await installation.start('run');

const decoding = new Temporal({ ...temporal.config, codecs: [{ ...codec, check: async () => codec }] });
installation.temporal = decoding;
afterAll(() => decoding.close());

describe('a virtual resource', () => {
  test.concurrent('has a workflow while it exists, which remembers and shows details', async () => {
    const lamp = await createLamp('desk');
    await lamp.workflow.reaches('Settled');
    const { memory } = await lamp.workflow.idle();
    await lamp.edit({ colour: 'blue' });
    await eventually(async () => expect((await lamp.workflow.idle()).memory).toBe(memory + 1));
    expect(await cli('describe lamp/desk')).toMatchObject({
      stdout: expect.stringContaining(`Details:\n  pass ${memory + 1}\n`),
      stderr: '',
    });
    expect(await lamp.workflow.signals()).not.toContain('retry');

    await lamp.remove();
    await lamp.workflow.ended();
  });

  test.concurrent(
    'waits at a gate, whose approval is an object, and shows no text past the codec',
    async () => {
      await installCrds(kube, [crdFor(Approvals)]);
      const lamp = await createLamp(unique('stage'), { gate: 'first' });
      const name = lamp.workflow.id.split('/').at(-1);
      await lamp.workflow.reaches('Waiting', /^Awaits approval/);
      expect((await lamp.workflow.handle.describe()).searchAttributes.PawlReason).toEqual([
        'AwaitingApproval',
      ]);
      expect((await cli(`approve lamp/${name} --wait`)).stdout).toContain('is Settled');
      expect((await kube.get(Approvals, { name: `lamp.${name}` })).spec.by).toEqual(expect.any(String));

      await lamp.edit({ gate: 'second' });
      await lamp.workflow.reaches('Waiting', /^Awaits approval/);
      await lamp.workflow.handle.signal('approve');
      await lamp.workflow.reaches('Settled');
    },
  );

  test.concurrent('wakes a singleton, whose id is its kind alone', async () => {
    const switchboard = new Workflow(decoding, `${installation.name}/switchboard`);
    await switchboard.reaches('Settled');
    const before = (await switchboard.signals()).length;
    await (await createLamp('porch')).workflow.reaches('Settled');
    await eventually(async () => expect((await switchboard.signals()).length).toBeGreaterThan(before));
    expect((await cli('reconcile switchboard --wait')).stdout).toContain('Switchboard is Settled');
  });

  test.concurrent(
    'sleeps through reconcile, and wakes for suspend, which runs its hook and survives a rollover',
    async () => {
      const lamp = await createLamp('floor', { warmUpMs: '3600000' });
      const asked = () => lamp.workflow.handle.query('status');
      await eventually(async () => expect((await asked()).currentPass.step).toBe('warm up'));
      await lamp.workflow.handle.signal('reconcile');
      expect(await asked()).toMatchObject({ requested: true, currentPass: { step: 'warm up' }, memory: 1 });

      await lamp.workflow.handle.signal('suspend');
      await lamp.workflow.reaches('Suspended');
      await lamp.edit({ warmUpMs: '0' });
      while ((await lamp.workflow.runs()).length < 2) {
        await lamp.workflow.flood(90);
        // An unbroken flood can wedge the run, and its replacement would not remember.
        await lamp.workflow.idle();
      }
      expect(await lamp.workflow.reconciled()).toMatchObject({ state: 'Suspended', memory: 1 });
      expect(await lamp.light()).toBe('off');
      expect((await cli('describe lamp floor')).stdout).toContain('Suspension lamp.floor');

      await cli('resume lamp/floor');
      await lamp.workflow.reaches('Settled');
      expect(await lamp.light()).toBe('on');
    },
  );

  test.concurrent('blames the step that failed, and cancels the one beside it', async () => {
    const lamp = await createLamp('attic', { fuse: 'old' });
    await lamp.workflow.reaches('Stuck', /^Cannot test the fuse: the fuse has blown$/);
    await eventually(async () => {
      const [events] = await lamp.workflow.runs();
      expect(events.some((event) => event.activityTaskCanceledEventAttributes)).toBe(true);
    });
  });
});

test.concurrent(
  'history holds no name or reason in the clear, yet the CLI reads it with the codec',
  async () => {
    const lamp = await createLamp('secret-name');
    await lamp.workflow.reaches('Settled');
    const payloads = (await lamp.workflow.runs())
      .flat()
      .flatMap((event) => [
        event.activityTaskScheduledEventAttributes?.input,
        event.activityTaskCompletedEventAttributes?.result,
      ])
      .flatMap((each) => each?.payloads ?? []);
    expect(payloads.length).toBeGreaterThan(3);
    expect(payloads.map(({ data }) => Buffer.from(data).toString()).join()).not.toMatch(
      /secret-name|It is lit/,
    );

    expect((await cli('history lamp/secret-name')).stdout).toMatch(/Done +turn it on[^]*It is lit/);
    expect(await cli('get lamps', { PAWL_PAYLOAD_CODEC: '' })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('pass the --payload-codec'),
    });
  },
);

test.concurrent('Temporal is out of reach without the client certificate', async () => {
  const anonymous = { TEMPORAL_TLS_CLIENT_CERT_PATH: undefined, TEMPORAL_TLS_CLIENT_KEY_PATH: undefined };
  expect(await cli('get lamps', anonymous)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('unreachable'),
  });
});

test.concurrent('a wrong API key is refused, and no key is ever shown', async () => {
  const { code, stdout, stderr } = await cli('doctor', { TEMPORAL_API_KEY: `${API_KEY}-revoked` });
  expect([code, stdout]).toEqual([1, expect.stringMatching(/✗ Temporal: .*refused\n.*API key/)]);
  expect(stdout + stderr + running.daemon.output).not.toContain(API_KEY);
});

test.concurrent('its passes are counted in the metrics under its name', async () => {
  await eventually(async () =>
    expect((await running.get('/metrics')).text).toMatch(
      /pawl_pass_duration_seconds_count\{controller="lamp"/,
    ),
  );
});

test.each([
  ['', /must default-export what defineController returns/],
  ['export default {', /must be a JavaScript module that loads/],
  [`export { default } from '${fixture('lamp.js')}';`, /"lamp" needs a name that no other controller has/],
])('a module that cannot be used is refused with the fix: %#', async (source, message) => {
  const path = await workspace.write(`module-${source.length}.mjs`, source);
  expect(await pawl(['run', `--load=${fixture('lamp.js')}`, '--load', path])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(message),
  });
});
