import net from 'node:net';
import { pipeline } from 'node:stream';
import tls from 'node:tls';
import { status } from '@grpc/grpc-js';
import { identity } from '../support/certificates.ts';
import { eventually } from '../support/eventually.ts';
import { withInstallation } from '../support/pawl.ts';
import { listen } from '../support/proxies.ts';
import { Rollout } from '../support/rollout.ts';
import { sandbox, workspace } from '../support/stack.ts';
import { temporalProxy } from '../support/temporal-proxy.ts';

test(
  'a process goes on working when Temporal’s certificate and API key are revoked and replaced',
  withInstallation(async (installation) => {
    const [own, first, second] = ['temporal.test', 'first', 'second'].map(identity);
    let valid = 'first';
    const guarded = await temporalProxy(sandbox.address, (_, { authorization }) =>
      authorization === `Bearer planted-${valid}` ? undefined : status.UNAUTHENTICATED,
    );
    const options = { ...own, ca: [first.cert, second.cert], requestCert: true, ALPNProtocols: ['h2'] };
    const front = await listen(
      tls.createServer(options, (socket) => {
        if (socket.getPeerCertificate().subject.CN !== valid) return socket.destroy();
        const upstream = net.connect(Number(guarded.address.split(':')[1]), '127.0.0.1');
        pipeline(socket.setNoDelay(), upstream.setNoDelay(), socket, () => socket.destroy());
      }),
    );
    const issue = async ({ cert, key }) => ({
      TEMPORAL_TLS_CLIENT_CERT_PATH: await workspace.write('rotated.crt', cert),
      TEMPORAL_TLS_CLIENT_KEY_PATH: await workspace.write('rotated.key', key),
      TEMPORAL_API_KEY_PATH: await workspace.write('rotated-api-key', `planted-${valid}\n`),
    });
    const pawl = await installation.start('run', [], {
      TEMPORAL_ADDRESS: front.address,
      TEMPORAL_TLS_SERVER_NAME: 'temporal.test',
      TEMPORAL_TLS_SERVER_CA_CERT_PATH: await workspace.write('rotated-ca.crt', own.cert),
      ...(await issue(first)),
    });
    const rollout = await Rollout.create(installation, { replicas: 1 });

    valid = 'second';
    front.cut();
    await pawl.notReady(/\[-\] temporal/);
    await issue(second);
    await eventually(() => expect(pawl.daemon.output).toContain('rotated credentials'));
    await rollout.roll();
    await rollout.finished();
    await pawl.ready();
    expect(pawl.daemon.output).not.toContain('planted-');
  }),
);
