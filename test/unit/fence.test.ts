// The fence on a clock that the test moves, and each client's writes against loopback servers.
import http from 'node:http';
import https from 'node:https';
import { OverdueError } from '../../activities/failure.ts';
import { Fence } from '../../activities/fence.ts';
import { Etcd } from '../../controllers/calico-node/clients/etcd.ts';
import { Aws } from '../../controllers/cluster/clients/aws.ts';
import { bearerConfig } from '../../controllers/cluster/clients/bearer.ts';
import { pdByProxy } from '../../controllers/cluster/clients/pd.ts';
import { TaskEvents } from '../../controllers/cluster/clients/task-events.ts';
import { behindDoor } from '../../clients/door.ts';
import { deniedOf } from '../../clients/kubernetes/access.ts';
import { Kube } from '../../clients/kubernetes/client.ts';
import { Transport } from '../../clients/kubernetes/transport.ts';
import { Pods } from '../../domain/kubernetes.ts';
import { reply, serve } from '../../controllers/cluster/sandbox/serve.ts';
import { NO_CLOUD } from '../../sandbox/sandbox.ts';
import { identity } from '../support/certificates.ts';

const stop = new AbortController();
const { signal } = stop;
afterAll(() => stop.abort());

/** An attempt that began just now. `answer` is what happens while Temporal is asked. */
function attempt({ ageMs = 0, heartbeatTimeoutMs = 5000, timeoutMs = 120_000, answer = () => {} } = {}) {
  const now = { monotonic: 0, wall: 1e12, cpu: 0 };
  const confirm = async () => (world.asked++, await answer());
  const terms = { scheduledAt: now.wall - ageMs, timeoutMs, heartbeatTimeoutMs, signal, confirm };
  const fence = new Fence(terms, () => ({ ...now }));
  const world = {
    now,
    asked: 0,
    run: (work) => fence.run(work),
    /** Time passes for a worker that gets a tenth of a core. */
    pass: (ms) => (world.freeze(ms), (now.cpu += ms / 10)),
    freeze: (ms) => ((now.monotonic += ms), (now.wall += ms)),
    writeAfter: (wait) => fence.run((door) => (wait(), door.permit('write'))),
  };
  return world;
}

const givenUp = () => Promise.reject(new Error('Temporal has given up'));

describe('the fence', () => {
  test('asks Temporal nothing for a quick write, or for a slow step that only reads', async () => {
    const [quick, reading] = [attempt({ ageMs: 20 }), attempt()];
    await quick.writeAfter(() => quick.pass(400));
    await reading.run(async () => reading.freeze(60_000));
    expect([quick.asked, reading.asked]).toEqual([0, 0]);
  });

  test('asks once for a burst of later writes, and again for the next burst', async () => {
    const world = attempt();
    await world.run(async (door) => {
      for (const asked of [1, 2]) {
        world.pass(600);
        await Promise.all([door.permit('write'), door.permit('write')]);
        await door.permit('write');
        expect(world.asked).toBe(asked);
      }
    });
  });

  test.each([7000, -7000])('doubts a task that was scheduled %i ms ago', (ageMs) =>
    expect(attempt({ ageMs, answer: givenUp }).writeAfter(() => {})).rejects.toThrow(
      'did not write: Temporal has given up',
    ),
  );

  test('keeps refusing, aborts the step and fails it, though the step catches the error', async () => {
    const answers = [givenUp];
    const world = attempt({ ageMs: 600, answer: () => answers.pop()?.() });
    const seen = [];
    const write = (door) =>
      door.permit('write').then(
        () => 'sent',
        () => 'refused',
      );
    await expect(
      world.run(async (door, stepSignal) =>
        seen.push(await write(door), await write(door), stepSignal.aborted),
      ),
    ).rejects.toThrow('given up');
    expect(seen).toEqual(['refused', 'refused', true]);
  });

  test('refuses after a long freeze or a suspended machine, though Temporal still waits', async () => {
    const [frozen, suspended] = [0, 1].map(() => attempt({ heartbeatTimeoutMs: 80_000 }));
    await expect(frozen.writeAfter(() => frozen.freeze(7000))).rejects.toThrow('stood still for 7 s');
    await expect(suspended.writeAfter(() => (suspended.now.wall += 9000))).rejects.toThrow('still for 9 s');
  });

  test('lets a starved worker write, however long its event loop was held', async () => {
    const world = attempt({ heartbeatTimeoutMs: 80_000 });
    await world.writeAfter(() => world.pass(30_000));
    expect(world.asked).toBe(1);
  });

  test('does not believe an answer that lay unread during a short freeze', async () => {
    const answers = [givenUp, () => world.freeze(1500)];
    const world = attempt({ ageMs: 600, answer: () => answers.pop()() });
    await expect(world.writeAfter(() => {})).rejects.toThrow('given up');
  });

  test('counts the heartbeat timeout from the question, and asks for a longer one', async () => {
    const world = attempt({ ageMs: 3000, answer: () => world.pass(6000) });
    await expect(world.writeAfter(() => {})).rejects.toMatchObject({
      message: expect.stringContaining('Temporal took 6 s'),
      cause: expect.any(OverdueError),
    });
  });

  test('gets work done 3 s away from Temporal, on reads made after the wait', async () => {
    const world = attempt({ ageMs: 3000, heartbeatTimeoutMs: 10_000, answer: () => world.pass(6000) });
    const agesOfReads = [];
    await world.run(async (door) => {
      const readAt = world.now.monotonic;
      for (let write = 0; write < 3; write++) {
        world.pass(400);
        await door.permit('write');
        agesOfReads.push(world.now.monotonic - readAt);
      }
    });
    expect([agesOfReads, world.asked]).toEqual([[400, 800, 1200], 1]);
  });

  test('refuses past the deadline before any timer has fired, and after the step has ended', async () => {
    const late = attempt({ timeoutMs: 300 });
    await expect(late.writeAfter(() => late.pass(300))).rejects.toThrow('run out of time');
    const door = await attempt().run(async (given) => given);
    await expect(door.permit('write')).rejects.toThrow('has ended');
  });
});

describe('behind a shut door', () => {
  const shut = { permit: (description) => Promise.reject(new Error(`did not ${description}`)) };
  const key = { namespace: 'n', name: 'a', uid: 'u' };
  const tls = identity('api.test');

  async function apiServer() {
    const seen = [];
    const server = https.createServer(tls).on('connection', () => seen.push('connection'));
    const address = await serve(server, signal, async ({ method }, response) => {
      seen.push(method);
      reply(response, 200, { status: { allowed: true } });
    });
    const authority = Buffer.from(tls.cert).toString('base64');
    const config = await bearerConfig({ server: `https://${address}`, authority, token: 'token' });
    return { seen, kube: new Kube(new Transport(config)) };
  }

  test('any Kubernetes client reads, and none writes', async () => {
    const { seen, kube } = await apiServer();
    await behindDoor(shut, async () => {
      await kube.get(Pods, key);
      await deniedOf(kube, [{ verb: 'get', type: Pods }]);
      for (const write of [
        () => kube.create(Pods, { metadata: key }),
        () => kube.replace(Pods, { metadata: key }),
        () => kube.apply(Pods, { metadata: key }),
        () => kube.patchStatus(Pods, { metadata: key }, {}),
        () => kube.withSignal(signal).delete(Pods, key),
        () => kube.evict(key),
        () => pdByProxy(kube, key, signal).set('max-replicas', 1),
      ])
        await expect(write()).rejects.toThrow(/^did not /);
    });
    // A step's own client keeps its door in a callback that runs outside the step.
    await expect(kube.withSignal(signal, shut).withSignal(signal).delete(Pods, key)).rejects.toThrow(
      'did not',
    );
    expect(seen).toEqual(['connection', 'GET', 'POST']);
  });

  test('a write that was waiting for its connection is not sent, and others are', async () => {
    const { seen, kube } = await apiServer();
    const closing = { permit: async (description) => seen.length > 0 && shut.permit(description) };
    await expect(kube.withSignal(signal, closing).delete(Pods, key)).rejects.toThrow('did not DELETE');
    expect(seen).toEqual(['connection']);

    // More than there are sockets, so that some get a new one and some wait for a used one.
    const open = kube.withSignal(signal, { permit: async () => undefined });
    await Promise.all(Array.from({ length: 70 }, () => open.delete(Pods, key)));
    expect(seen.filter((each) => each === 'DELETE')).toHaveLength(70);
  });

  test('AWS is read, and AWS, Pub/Sub and etcd are not written to', async () => {
    let requests = 0;
    const address = await serve(http.createServer(), signal, async ({ headers }, response) => {
      requests++;
      const credentials = '<AccessKeyId>a</AccessKeyId><SecretAccessKey>b</SecretAccessKey>';
      const role = `<R><AssumeRoleResult><Credentials>${credentials}</Credentials></AssumeRoleResult></R>`;
      response.end(headers['x-amz-target'] ? '{}' : role);
    });
    const env = { ...NO_CLOUD, AWS_ENDPOINT_URL: `http://${address}`, PUBSUB_EMULATOR_HOST: address };
    for (const [name, value] of Object.entries(env)) {
      if (value === undefined) delete process.env[name];
      else process.env[name] = value;
    }
    await behindDoor(shut, async () => {
      const aws = await Aws.assume({ region: 'us-east-1', arn: 'role' }, signal);
      await aws.call('kms', 'read', (kms) => kms.describeKey({ KeyId: 'k' }));
      const etcd = new Etcd({ hosts: [`http://${address}`] });
      for (const write of [
        () => aws.call('kms', 'delete', (kms) => kms.scheduleKeyDeletion({ KeyId: 'k' })),
        () => new TaskEvents('projects/p/topics/t').publish({ id: 'i' }, signal),
        () => etcd.put('k', 'v'),
        () => etcd.delete('k', '1'),
        () => etcd.compact('1'),
      ])
        await expect(write()).rejects.toThrow('did not ');
      await aws.close();
    });
    expect(requests).toBe(2);
  });
});
