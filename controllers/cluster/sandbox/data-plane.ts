/**
 * A data plane: a real API server behind a second address, with the simulated parts at work on it. The second
 * address exists because an API server will not proxy to loopback, where the simulated PD is.
 */
import { randomUUID } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import http from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { Secrets, type Kube } from 'pawl';
import { inlineKubeconfig, type Access, type ApiServer } from 'pawl/testing';
import { simulateBackups } from './backups.ts';
import { simulateReplacement } from './dead-stores.ts';
import { simulateInfrastructure } from './infrastructure.ts';
import { simulateOperator } from './operator.ts';
import { simulatePd, type Pd } from './pd.ts';
import { reply, serve } from './serve.ts';
import { Simulation } from './simulation.ts';

const THROUGH_API_SERVER = /^\/api\/v1\/namespaces\/([^/]+)\/services\/[^/]+\/proxy\/pd\/api\/v1\/(.+)$/;
const THROUGH_GATEWAY = /^\/([^/]+)\/pd\/api\/v1\/(.+)$/;

export interface DataPlane {
  /** `host:port`. It serves PD as a gateway would, too. */
  address: string;
  authority: Buffer;
  /** With a token that it accepts. */
  kubeconfig: string;
  /** A bearer token is accepted if any of these returns true. */
  logins: ((token: string) => boolean)[];
}

interface Options {
  /** Only Clusters whose `namespace/name` starts with this are simulated. */
  prefix?: string;
  /** Called with `METHOD url` for each request. */
  onRequest?: (line: string) => void;
  /** Where requests are sent on to, and as whom, if not straight to the API server as its administrator. */
  upstream?: Access;
}

export async function startDataPlane(
  { kube, admin }: { kube: Kube; admin: Access },
  signal: AbortSignal,
  { prefix = '', ...options }: Options = {},
): Promise<DataPlane> {
  const simulation = new Simulation(kube, signal, prefix);
  simulateInfrastructure(simulation);
  simulateBackups(simulation);
  simulateReplacement(simulation);
  return servePlane(admin, simulatePd(simulation, simulateOperator(simulation)), signal, options);
}

/** The second address alone, with `pd` behind it. */
export async function servePlane(
  admin: Access,
  pd: Pd,
  signal: AbortSignal,
  { upstream = admin, onRequest }: Omit<Options, 'prefix'>,
): Promise<DataPlane> {
  // The API server's own certificate, which is good for any port on loopback.
  const { caFile = '' } = admin;
  const [cert, key] = await Promise.all([readFile(caFile), readFile(caFile.replace(/crt$/, 'key'))]);
  const protocol = upstream.server.startsWith('https:') ? https : http;
  const agent = new protocol.Agent({ keepAlive: true, timeout: 4_000, ca: cert });
  signal.addEventListener('abort', () => agent.destroy());
  const token = randomUUID();
  const logins = [(given: string) => given === token];

  function forward(
    request: http.IncomingMessage,
    response: http.ServerResponse,
    alreadyRead?: string,
  ): Promise<http.IncomingMessage> {
    const headers = {
      ...request.headers,
      authorization: `Bearer ${upstream.token ?? ''}`,
      ...(upstream.as && { 'impersonate-user': upstream.as }),
    };
    return new Promise((resolve, reject) => {
      const options = { method: request.method, headers, agent };
      const onward = protocol.request(upstream.server + (request.url ?? ''), options, resolve);
      onward.on('error', reject);
      if (alreadyRead) onward.end(alreadyRead);
      else request.pipe(onward);
      // When the client disconnects, end the forwarded request too.
      response.on('close', () => response.writableEnded || onward.destroy());
    });
  }

  const address = await serve(https.createServer({ cert, key }), signal, async (request, response) => {
    const { method = '', url = '', headers } = request;
    onRequest?.(`${method} ${url}`);
    const given = headers.authorization?.replace('Bearer ', '') ?? '';
    if (!logins.some((accepts) => accepts(given))) return reply(response, 401, { message: 'Unauthorized' });
    const [viaGateway, namespace = '', path = ''] = THROUGH_GATEWAY.exec(url) ?? [];
    const [viaProxy, home = '', rest = ''] = THROUGH_API_SERVER.exec(url) ?? [];
    const body = method === 'POST' && (viaGateway ?? viaProxy) ? await text(request) : undefined;
    if (viaGateway) return reply(response, ...(await pd(namespace, path, body)));

    const answer = await forward(request, response, body);
    // "No endpoints": the API server has allowed the request, and has found the Service and its port.
    if (viaProxy && answer.statusCode === 503) {
      answer.resume();
      return reply(response, ...(await pd(home, rest, body)));
    }
    return pipeline(answer, response.writeHead(answer.statusCode ?? 502, answer.headers));
  });
  return {
    address,
    authority: cert,
    logins,
    kubeconfig: inlineKubeconfig(`https://${address}`, cert, { token }),
  };
}

/** Starts a data plane, and stores its kubeconfig where `examples/cluster-kubernetes.yaml` expects it. */
export async function offerDataPlane(api: ApiServer, signal: AbortSignal): Promise<void> {
  const { kubeconfig } = await startDataPlane(api, signal);
  const secret = { metadata: { namespace: 'default', name: 'data-plane' }, stringData: { kubeconfig } };
  await api.kube.create(Secrets, secret);
}
