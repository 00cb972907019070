/** moto behind a proxy that records calls, adds errors that moto lacks, and points EKS at the data plane. */
import { createHash, createHmac } from 'node:crypto';
import http from 'node:http';
import { buffer, text } from 'node:stream/consumers';
import { startMoto, type Workspace } from 'pawl/testing';
import { AwsLimits, type Answer, type AwsCall } from './aws-limits.ts';
import type { DataPlane } from './data-plane.ts';
import { serve } from './serve.ts';

const EKS_ACTIONS: [RegExp, string][] = [
  [/^GET \/clusters\/[^/]+$/, 'DescribeCluster'],
  [/^GET .*\/node-groups(\?.*)?$/, 'ListNodegroups'],
  [/^POST .*\/node-groups$/, 'CreateNodegroup'],
  [/^GET .*\/node-groups\/[^/]+$/, 'DescribeNodegroup'],
  [/^POST .*\/update-config$/, 'UpdateNodegroupConfig'],
  [/^DELETE .*\/node-groups\/[^/]+$/, 'DeleteNodegroup'],
];

interface SimulatedAws {
  endpoint: string;
  /** moto itself. */
  direct: string;
  /** The VPC of every EKS cluster, which moto does not work out. */
  vpcId?: string;
  /** The EKS clusters whose tokens the data plane accepts: those that have been described. */
  clusters: Set<string>;
  calls: AwsCall[];
  limits: AwsLimits;
  /** The first rule that returns an answer decides the call. A rule that throws drops the connection. */
  rules: Set<(call: AwsCall) => Answer | Promise<Answer> | undefined>;
  /** Every secret access key, session token and EKS token that was handed out or accepted. */
  secrets: Set<string>;
}

function refusal(service: string, code: string, status: number): Answer {
  const error = `<Error><Code>${code}</Code><Message>simulated</Message></Error>`;
  if (service === 'ec2')
    return { status, headers: {}, body: `<Response><Errors>${error}</Errors></Response>` };
  if (service === 'sts') return { status, headers: {}, body: `<ErrorResponse>${error}</ErrorResponse>` };
  return {
    status,
    headers: { 'x-amzn-errortype': code },
    body: JSON.stringify({ __type: code, message: 'simulated' }),
  };
}

/** Signature Version 4, worked out here without the SDK, as STS would for EKS. */
function isSigned(url: URL, cluster: string, secretOf: (keyId: string) => string | undefined): boolean {
  const query = new URLSearchParams(url.search);
  const signature = query.get('X-Amz-Signature');
  const [keyId = '', ...scope] = query.get('X-Amz-Credential')?.split('/') ?? [];
  query.delete('X-Amz-Signature');
  query.sort();
  const sha256 = (data: string): string => createHash('sha256').update(data).digest('hex');
  const headers = `host:${url.host}\nx-k8s-aws-id:${cluster}\n`;
  const request = ['GET', '/', query.toString(), headers, 'host;x-k8s-aws-id', sha256('')].join('\n');
  const signed = ['AWS4-HMAC-SHA256', query.get('X-Amz-Date'), scope.join('/'), sha256(request)].join('\n');
  const key = Buffer.from(`AWS4${secretOf(keyId) ?? ''}`);
  const expected = [...scope, signed].reduce(
    (last, part) => createHmac('sha256', last).update(part).digest(),
    key,
  );
  const isForSts =
    url.host === `sts.${scope[1] ?? ''}.amazonaws.com` && query.get('Action') === 'GetCallerIdentity';
  return isForSts && query.get('X-Amz-Expires') === '60' && expected.toString('hex') === signature;
}

/** Each service names its action in a way of its own. */
export function awsAction({
  method,
  url,
  headers,
  body,
}: Pick<http.IncomingMessage, 'method' | 'url' | 'headers'> & { body: string }): string {
  return (
    EKS_ACTIONS.find(([pattern]) => pattern.test(`${method ?? ''} ${url ?? ''}`))?.[1] ??
    new URLSearchParams(body).get('Action') ??
    String(headers['x-amz-target']).replace(/.*\./, '')
  );
}

/** Every EKS cluster in it has `plane` for its endpoint. */
export async function startAws(workspace: Workspace, plane: DataPlane): Promise<SimulatedAws> {
  const direct = await startMoto(workspace);
  const aws: Omit<SimulatedAws, 'endpoint'> = {
    direct,
    clusters: new Set(),
    calls: [],
    limits: new AwsLimits(),
    rules: new Set(),
    secrets: new Set(),
  };
  const sessions = new Map<string, { role: string; secret: string }>();
  const { clusters } = aws;
  /** The cluster that each token is signed for. It is remembered, since finding it costs a signature for every cluster. */
  const signedFor = new Map<string, string | undefined>();

  plane.logins.push((token) => {
    if (!token.startsWith('k8s-aws-v1.')) return false;
    const url = new URL(Buffer.from(token.slice('k8s-aws-v1.'.length), 'base64url').toString());
    aws.secrets.add(token);
    const cluster =
      signedFor.get(token) ??
      [...clusters].find((each) => isSigned(url, each, (keyId) => sessions.get(keyId)?.secret));
    signedFor.set(token, cluster);
    return cluster !== undefined && clusters.has(cluster);
  });

  function amend(action: string, request: string, body: string): string {
    if (action === 'AssumeRole') {
      const field = (name: string): string => new RegExp(`<${name}>([^<]*)`).exec(body)?.[1] ?? '';
      const secret = field('SecretAccessKey');
      sessions.set(field('AccessKeyId'), { role: new URLSearchParams(request).get('RoleArn') ?? '', secret });
      aws.secrets.add(secret).add(field('SessionToken'));
    }
    if (action !== 'DescribeCluster') return body;
    const { cluster } = JSON.parse(body) as { cluster: { name: string } };
    clusters.add(cluster.name);
    const certificateAuthority = { data: plane.authority.toString('base64') };
    return JSON.stringify({
      cluster: {
        ...cluster,
        endpoint: `https://${plane.address}`,
        certificateAuthority,
        resourcesVpcConfig: { vpcId: aws.vpcId },
      },
    });
  }

  const address = await serve(http.createServer(), workspace.signal, async (request, response) => {
    const { method = '', url = '', headers } = request;
    const body = await text(request);
    const [, keyId = '', service = ''] =
      /Credential=(\w+)\/\d+\/[^/]+\/([^/]+)/.exec(headers.authorization ?? '') ?? [];
    const action = awsAction({ method, url, headers, body });
    async function forward(): Promise<Answer> {
      const answer = await new Promise<http.IncomingMessage>((resolve, reject) => {
        http
          .request(direct + url, { method, headers, agent: false }, resolve)
          .on('error', reject)
          .end(body);
      });
      const { statusCode: status = 502, headers: given } = answer;
      const content = (await buffer(answer)).toString();
      const kept = Object.entries(given).filter(
        ([name]) => name === 'content-type' || name.startsWith('x-amz'),
      );
      return {
        status,
        headers: Object.fromEntries(kept),
        body: status === 200 ? amend(action, body, content) : content,
      };
    }
    const call: AwsCall = {
      action,
      text: decodeURIComponent(`${url} ${body}`),
      role: sessions.get(keyId)?.role,
      refusal: (code, status = 400) => refusal(service, code, status),
      send: () => aws.limits.apply(call, forward),
    };
    aws.calls.push(call);
    let ruled;
    for (const rule of aws.rules) ruled ??= rule(call);
    const answer = await (ruled ?? call.send());
    response.writeHead(answer.status, answer.headers).end(answer.body);
  });
  return Object.assign(aws, { endpoint: `http://${address}` });
}
