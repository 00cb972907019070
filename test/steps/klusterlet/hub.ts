// The check of the agents’ credentials on their hub.
import { once } from 'node:events';
import { existsSync, writeFileSync } from 'node:fs';
import http2 from 'node:http2';
import https from 'node:https';
import { Secrets, ServiceAccounts } from '../../../domain/kubernetes.ts';
import { inlineKubeconfig } from '../../../sandbox/control-plane.ts';
import { grant } from '../../../sandbox/rbac.ts';
import { identity } from '../../support/certificates.ts';
import { listen } from '../../support/proxies.ts';
import { workspace } from '../../support/stack.ts';
import {
  BOOTSTRAP,
  credentials,
  edge,
  EVERYTHING,
  gatesOn,
  HUB,
  hubConfig,
  kube,
  server,
  SINGLETON,
} from './site.ts';

describe('the hub check', () => {
  test('names what is wrong with each Secret, and notices a grant on the hub', async () => {
    const k = await edge().install(SINGLETON);
    const reason = async (expected) =>
      (await k.has({ HubConnectionDegraded: expected })).HubConnectionDegraded.message;
    await Promise.all([
      k.putSecret(HUB, { placeholder: 'x' }),
      k.putSecret(BOOTSTRAP, { kubeconfig: 'token: [hunter2' }),
    ]);
    expect(await reason('True BootstrapSecretError,HubKubeConfigMissing')).not.toContain('hunter2');
    await Promise.all([
      k.putSecret(HUB, { kubeconfig: hubConfig({ token: 'revoked' }) }),
      k.putSecret(BOOTSTRAP, credentials('latecomer')),
    ]);
    await reason('True BootstrapSecretUnauthorized,HubKubeConfigError');
    await Promise.all([
      k.putSecret(HUB, credentials('latecomer')),
      k.putSecret(BOOTSTRAP, credentials('newcomer')),
    ]);
    expect(await reason('True BootstrapSecretFunctional,HubKubeConfigUnauthorized')).toMatch(
      /may not get certificatesigningrequests/,
    );
    expect((await k.pass()).wakeInMs).toBe(30_000);
    await grant(kube, 'latecomer', EVERYTHING);
    await reason('False HubConnectionFunctional');
  });

  test('reports a Secret that the agents will discard because the bootstrap kubeconfig names another hub', async () => {
    const k = await edge().install(SINGLETON);
    const bootstrap = credentials('newcomer');
    await k.putSecret(HUB, { ...credentials('agent'), 'agent-name': (await k.get()).metadata.uid });
    await k.putSecret(BOOTSTRAP, {
      ...bootstrap,
      kubeconfig: bootstrap.kubeconfig.replaceAll('pawl-sandbox', 'other'),
    });
    await k.driver.until('Waiting', /differs from the bootstrap kubeconfig in its cluster’s name/);
    await k.putSecret(BOOTSTRAP, { kubeconfig: 'not: [valid' });
    await k.has({ HubConnectionDegraded: 'False HubConnectionFunctional' });
  });

  test('connects to the host alias, and verifies the name in the kubeconfig', async () => {
    // The name is localhost, so that no DNS server is asked even if the alias is ignored.
    const [own, other] = [identity('localhost'), identity('other.test')];
    const hosts = new Set();
    const allow = (request, response) => {
      hosts.add(request.headers.host);
      response.end('{"status":{"allowed":true}}');
    };
    const port = (await listen(https.createServer(other, allow))).address.split(':')[1];
    const aliased = https
      .createServer(own, allow)
      .listen({ host: '127.0.0.2', port, signal: workspace.signal });
    await once(aliased, 'listening');
    const alias = (ip) => ({ hubApiServerHostAlias: { ip, hostname: 'localhost' } });
    const k = await edge().install({ ...SINGLETON, ...alias('127.0.0.2') });
    const trusted = Buffer.from(own.cert + other.cert);
    await k.putSecret(HUB, { kubeconfig: inlineKubeconfig(`https://localhost:${port}`, trusted, {}) });
    await k.connects();
    expect([...hosts]).toEqual([`localhost:${port}`]);
    // The other certificate is for this address, which must not count.
    await k.edit(alias('127.0.0.1'));
    await k.driver.until('Waiting', /does not match certificate/);
  });

  test('with several hubs, needs one bootstrap Secret that works, and one that names the joined hub', async () => {
    const kubeConfigSecrets = [{ name: 'east' }, { name: 'west' }];
    const bootstrapKubeConfigs = { type: 'LocalSecrets', localSecretsConfig: { kubeConfigSecrets } };
    const registrationConfiguration = { ...gatesOn('MultipleHubs'), bootstrapKubeConfigs };
    const k = await edge().install({ ...SINGLETON, registrationConfiguration });
    expect(await k.pass()).toMatchObject({ reason: expect.stringMatching(/east.*west/), wakeInMs: 30_000 });
    const own = credentials('newcomer');
    const other = { ...own, kubeconfig: own.kubeconfig.replaceAll('pawl-sandbox', 'other') };
    await k.putSecret('west', other);
    await k.has({ HubConnectionDegraded: 'True BootstrapSecretFunctional,HubKubeConfigSecretMissing' });

    await k.putSecret('east', other);
    await k.putSecret(HUB, { ...credentials('agent'), 'agent-name': (await k.get()).metadata.uid });
    await k.driver.until('Waiting', /differs from the bootstrap kubeconfig/);
    await k.putSecret('west', own);
    await k.connects();

    await k.edit({ namespace: (k.namespace += '-2') });
    await k.connects();
    expect(atob((await kube.get(Secrets, k.key('west'))).data.kubeconfig)).toBe(own.kubeconfig);
  });

  test('under awsirsa, runs no program, and says that it has not checked', async () => {
    const arn = (name) => `arn:aws:eks:us-west-2:123456789012:cluster/${name}`;
    const awsIrsa = { hubClusterArn: arn('hub'), managedClusterArn: arn('edge') };
    const registrationDriver = { authType: 'awsirsa', awsIrsa };
    const k = await edge().install({ registrationConfiguration: { registrationDriver } });
    const proof = workspace.path('ran-aws');
    const kubeconfig = hubConfig({ exec: { command: 'touch', args: [proof] } });
    await k.putSecret(BOOTSTRAP, { kubeconfig });
    await k.has({ HubConnectionDegraded: 'True BootstrapSecretNotChecked,HubKubeConfigSecretMissing' });
    await k.join({ kubeconfig, 'agent-name': 'a' });
    await k.shows({ HubConnectionDegraded: 'False HubConnectionNotChecked' });
    expect(existsSync(proof)).toBe(false);

    const annotations = async () =>
      (await kube.get(ServiceAccounts, k.key(`${k.name}-work-sa`))).metadata.annotations;
    expect(Object.keys(await annotations())).toEqual(['eks.amazonaws.com/role-arn']);
    await k.edit({ registrationConfiguration: null });
    await k.pass();
    expect(await annotations()).toBeUndefined();
  });

  test('under grpc, asks the gRPC server with the agent’s certificate', async () => {
    const [own, agent] = [identity('hub.test'), credentials('agent')];
    let answer = { 'grpc-status': '7' };
    const grpc = http2.createSecureServer({ ...own, requestCert: true, ca: agent['tls.crt'] });
    grpc.on('stream', (stream) => stream.on('error', () => undefined).respond(answer));
    const { address } = await listen(grpc);
    const registrationConfiguration = { registrationDriver: { authType: 'grpc' } };
    const k = await edge().install({ ...SINGLETON, registrationConfiguration });
    const reason = (expected) => k.has({ HubConnectionDegraded: `True BootstrapSecretMissing,${expected}` });
    const config = { 'config.yaml': `caData: ${btoa(own.cert)}\nurl: ${address}\n` };

    await k.putSecret(HUB, agent);
    await reason('HubKubeConfigMissing');
    await k.putSecret(HUB, { ...agent, ...config });
    await reason('HubKubeConfigUnauthorized');
    answer = {};
    await k.connects();
    await k.putSecret(HUB, { ...credentials('newcomer'), ...config });
    await reason('HubKubeConfigError');
  });

  test('stops reading a reply past its size limit', async () => {
    const own = identity('hub.test');
    const flood = (_, response) => response.write('x'.repeat(2 ** 20 + 1));
    const { address } = await listen(https.createServer(own, flood));
    const k = await edge().install(SINGLETON);
    await k.putSecret(HUB, { kubeconfig: inlineKubeconfig(`https://${address}`, Buffer.from(own.cert), {}) });
    await k.driver.until('Waiting', /the reply is larger than 1 MiB/);
  });

  test('runs no program and reads no file that a kubeconfig names', async () => {
    const k = await edge().install(SINGLETON);
    const [proof, tokenFile] = [workspace.path('ran'), workspace.path('hub-token')];
    writeFileSync(tokenFile, server.admin.token);
    for (const user of [
      { exec: { command: 'touch', args: [proof] } },
      { tokenFile },
      { 'client-key': tokenFile },
      { 'auth-provider': { name: 'x' } },
    ]) {
      await k.putSecret(HUB, { kubeconfig: hubConfig(user) });
      await k.driver.until(
        'Waiting',
        new RegExp(`uses ${Object.keys(user)[0]}, and only credentials inside the Secret`),
      );
    }
    expect(existsSync(proof)).toBe(false);
  });
});
