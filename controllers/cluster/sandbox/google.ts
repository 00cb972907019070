/** Stands in for Google's token service, the GKE API and Pub/Sub, as the real client libraries reach them. */
import { randomUUID } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import http from 'node:http';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import protos from '@google-cloud/pubsub/build/protos/protos.js';
import { Server, ServerCredentials, status, type handleUnaryCall } from '@grpc/grpc-js';
import { LOOPBACK, type Workspace } from 'pawl/testing';
import type { DataPlane } from './data-plane.ts';
import { reply, serve } from './serve.ts';

const SCOPE = 'https://www.googleapis.com/auth/cloud-platform';

interface SimulatedGoogle {
  /** Points Google's libraries here. */
  env: NodeJS.ProcessEnv;
  /** The paths of the GKE clusters that exist, such as `projects/p/locations/l/clusters/c`. */
  clusters: Set<string>;
  /** The tokens that it has handed out and still accepts. */
  tokens: Set<string>;
  published: { topic: string; data: string }[];
  /** Publishing fails for a message that contains any of these. */
  refused: Set<string>;
}

async function startPubSub(
  { signal }: Workspace,
  { published, refused }: Omit<SimulatedGoogle, 'env'>,
): Promise<number> {
  const { PublishRequest, PublishResponse } = protos.google.pubsub.v1;
  const publish: handleUnaryCall<protos.google.pubsub.v1.PublishRequest, string[]> = (
    { request },
    answer,
  ) => {
    const messages = request.messages.map(({ data }) => ({ topic: request.topic, data: String(data) }));
    if (messages.some(({ data }) => [...refused].some((part) => data.includes(part)))) {
      answer({ code: status.PERMISSION_DENIED, details: 'simulated' });
      return;
    }
    published.push(...messages);
    answer(
      null,
      messages.map(() => randomUUID()),
    );
  };
  const server = new Server();
  server.register(
    '/google.pubsub.v1.Publisher/Publish',
    publish,
    (messageIds) => Buffer.from(PublishResponse.encode({ messageIds }).finish()),
    (bytes) => PublishRequest.decode(bytes),
    'unary',
  );
  signal.addEventListener('abort', () => server.forceShutdown());
  return promisify(server.bindAsync.bind(server))(`${LOOPBACK}:0`, ServerCredentials.createInsecure());
}

/** Every GKE cluster in it has `plane` for its endpoint. */
export async function startGoogle(workspace: Workspace, plane: DataPlane): Promise<SimulatedGoogle> {
  const google: Omit<SimulatedGoogle, 'env'> = {
    clusters: new Set(),
    tokens: new Set(),
    published: [],
    refused: new Set(),
  };
  plane.logins.push((token) => google.tokens.has(token));

  const address = await serve(http.createServer(), workspace.signal, async (request, response) => {
    const { url = '', headers } = request;
    const refuse = (code: number, name: string): http.ServerResponse =>
      reply(response, code, { error: { code, status: name, message: 'simulated' } });
    if (url === '/token') {
      if (new URLSearchParams(await text(request)).get('scope') !== SCOPE)
        return refuse(400, 'INVALID_ARGUMENT');
      const token = `ya29.${randomUUID()}`;
      google.tokens.add(token);
      return reply(response, 200, { access_token: token, token_type: 'Bearer', expires_in: 3600 });
    }
    if (!google.tokens.has(headers.authorization?.replace('Bearer ', '') ?? ''))
      return refuse(401, 'UNAUTHENTICATED');
    if (!google.clusters.has(url.replace('/v1/', ''))) return refuse(404, 'NOT_FOUND');
    const masterAuth = { clusterCaCertificate: plane.authority.toString('base64') };
    return reply(response, 200, { endpoint: plane.address, masterAuth });
  });

  // Workload identity federation, the one kind of credentials whose token service is named in its file.
  const [credentialsFile, subjectFile] = [workspace.path('google.json'), workspace.path('google-subject')];
  const credentials = {
    type: 'external_account',
    audience: 'sandbox',
    subject_token_type: 'urn:ietf:params:oauth:token-type:jwt',
    token_url: `http://${address}/token`,
    credential_source: { file: subjectFile },
  };
  await Promise.all([
    writeFile(credentialsFile, JSON.stringify(credentials)),
    writeFile(subjectFile, 'sandbox'),
  ]);
  const env = {
    GOOGLE_APPLICATION_CREDENTIALS: credentialsFile,
    GOOGLE_CLOUD_PROJECT: 'sandbox',
    CLOUDSDK_API_ENDPOINT_OVERRIDES_CONTAINER: `http://${address}/`,
    PUBSUB_EMULATOR_HOST: `${LOOPBACK}:${await startPubSub(workspace, google)}`,
  };
  return { ...google, env };
}
