import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { startGoogle } from '../../controllers/cluster/sandbox/google.ts';
import { ZoneAwareUpdates } from '../../controllers/zone-aware-update/domain/resource.ts';
import { eventually } from '../support/eventually.ts';
import { withInstallation } from '../support/pawl.ts';
import { listen } from '../support/proxies.ts';
import { Rollout } from '../support/rollout.ts';
import { kube, workspace } from '../support/stack.ts';

test(
  'a resource that is stuck and recovers is announced by HTTP and Pub/Sub, and a dead receiver holds up nothing',
  withInstallation(async (installation) => {
    const [refused, received] = [[], []];
    let isUp = false;
    const receiver = await listen(
      createServer(async (request, response) => {
        const event = { ...(await json(request)), contentType: request.headers['content-type'] };
        (isUp ? received : refused).push(event);
        response.writeHead(isUp ? 200 : 503).end();
      }),
    );
    const google = await startGoogle(workspace, { logins: [] });
    const flags = [
      '--sweep-interval=500ms',
      '--notify-topic=projects/sandbox/topics/pawl',
      '--temporal-ui=https://ui.example',
    ];
    const pawl = await installation.start('run', flags, {
      ...google.env,
      PAWL_NOTIFY_URL: `http://${receiver.address}/the-secret-path`,
    });
    const rollout = await Rollout.create(installation, {
      replicas: 1,
      spec: { maxUnavailable: 0 },
      settle: false,
    });
    await eventually(() => expect(refused).not.toEqual([]));
    await eventually(async () =>
      expect((await pawl.get('/readyz')).text).toMatch(/notifications by HTTP: .* answered 503/),
    );

    await kube.patch(ZoneAwareUpdates, rollout.key, { spec: { maxUnavailable: 1 } });
    await eventually(() => expect(google.published).toHaveLength(2));
    isUp = true;
    await eventually(() => expect(received).toHaveLength(2));

    const data = {
      cluster: installation.name,
      kind: 'ZoneAwareUpdate',
      ...rollout.key,
      url: expect.stringMatching(/^https:..ui.example.*timeline$/),
    };
    const stuck = { ...data, reason: expect.stringContaining('spec.maxUnavailable') };
    expect(received).toMatchObject([
      {
        specversion: '1.0',
        id: refused[0].id,
        type: 'dev.pawl.resource.stuck',
        data: stuck,
        contentType: expect.stringMatching(/^application.cloudevents.json/),
      },
      { type: 'dev.pawl.resource.recovered', data },
    ]);
    expect(google.published.map((message) => JSON.parse(message.data).id)).toEqual(
      received.map(({ id }) => id),
    );
    expect(pawl.daemon.output).not.toContain('the-secret-path');
  }),
);
