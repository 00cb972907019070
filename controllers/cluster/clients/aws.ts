/** An assumed role in one region. Each service's SDK is loaded on first use. */
import type { Readable } from 'node:stream';
import type { EC2 } from '@aws-sdk/client-ec2';
import type { EKS } from '@aws-sdk/client-eks';
import type { KMS } from '@aws-sdk/client-kms';
import type { ResourceGroupsTaggingAPI } from '@aws-sdk/client-resource-groups-tagging-api';
import type { STS } from '@aws-sdk/client-sts';
import { jsonNestsTooDeeply, messageOf, readText, throughDoor, TOO_DEEP, withDeadline } from 'pawl';
import { isPermanentAwsCode } from '../domain/refusal.ts';
import { CloudError } from './cloud-error.ts';

const REQUEST_TIMEOUT_MS = 20_000;
const MAX_REPLY_MIB = 8;

/** The SDK's own collector has no size limit. These services reply only in JSON or XML. */
async function readReply(body: Readable): Promise<Uint8Array> {
  const text = await readText(body, MAX_REPLY_MIB);
  if (/^\s*[[{]/.test(text) && jsonNestsTooDeeply(text)) throw new Error(`the reply is ${TOO_DEEP}`);
  return Buffer.from(text);
}

interface Config {
  region: string;
  /** Always 1. Temporal does the retrying, and a hidden repeat of CreateKey would make a second key. */
  maxAttempts: 1;
  streamCollector: typeof readReply;
  credentials?: { accessKeyId: string; secretAccessKey: string; sessionToken?: string };
}

interface Services {
  ec2: EC2;
  eks: EKS;
  kms: KMS;
  sts: STS;
  tagging: ResourceGroupsTaggingAPI;
}

const SERVICES: { [Name in keyof Services]: (config: Config) => Promise<Services[Name]> } = {
  ec2: async (config) => new (await import('@aws-sdk/client-ec2')).EC2(config),
  eks: async (config) => new (await import('@aws-sdk/client-eks')).EKS(config),
  kms: async (config) => new (await import('@aws-sdk/client-kms')).KMS(config),
  sts: async (config) => new (await import('@aws-sdk/client-sts')).STS(config),
  tagging: async (config) =>
    new (await import('@aws-sdk/client-resource-groups-tagging-api')).ResourceGroupsTaggingAPI(config),
};

/** Any other command counts as a write. */
const READS = /^(Describe|List|Get|AssumeRole)/;
/** The fields that name what a write is for. */
const TARGETS = ['nodegroupName', 'GroupId', 'GroupName', 'AliasName', 'KeyId'];

/** Checks that the step may still write, after signing and just before the SDK sends the request. */
function withDoor<Client extends Services[keyof Services]>(client: Client): Client {
  (client as STS).middlewareStack.add(
    (next, { commandName = '' }) =>
      (args) => {
        if (READS.test(commandName)) return next(args);
        const action = commandName.replace(/Command$/, '');
        const input = args.input as Record<string, unknown>;
        const object = [action, TARGETS.map((field) => input[field]).find((each) => typeof each === 'string')]
          .filter(Boolean)
          .join(' for ');
        return throughDoor(`call ${action}`, () => next(args), {
          // The SDK turns a refusal into an error only later.
          recordAs: ({ response }) =>
            (response as { statusCode: number }).statusCode < 300 ? { verb: 'call', object } : undefined,
        });
      },
    { step: 'deserialize', priority: 'low' },
  );
  return client;
}

export interface Role {
  region: string;
  arn: string;
  externalId?: string;
}

export class Aws {
  private constructor(
    private readonly config: Config,
    private readonly signal: AbortSignal,
    private readonly clients: Partial<Record<keyof Services, Promise<Services[keyof Services]>>> = {},
  ) {}

  /** Starts from the AWS SDK's default credentials. The session lasts an hour. */
  static async assume({ region, arn, externalId }: Role, signal: AbortSignal): Promise<Aws> {
    const own = new Aws({ region, maxAttempts: 1, streamCollector: readReply }, signal);
    const request = { RoleArn: arn, RoleSessionName: 'pawl', ExternalId: externalId };
    const { Credentials } = await own
      .call('sts', `assume ${arn}`, (sts, options) => sts.assumeRole(request, options))
      .finally(() => own.close());
    const { AccessKeyId: accessKeyId = '', SecretAccessKey: secretAccessKey = '' } = Credentials ?? {};
    const credentials = { accessKeyId, secretAccessKey, sessionToken: Credentials?.SessionToken };
    return new Aws({ ...own.config, credentials }, signal);
  }

  /** The same session and connections, with requests that abort with `signal`. */
  withSignal(signal: AbortSignal): Aws {
    return new Aws(this.config, signal, this.clients);
  }

  /** One request, with a deadline. `what` completes "cannot ..." in its error. */
  async call<Name extends keyof Services, R>(
    service: Name,
    what: string,
    request: (client: Services[Name], options: { abortSignal: AbortSignal }) => Promise<R>,
  ): Promise<R> {
    const client = await this.#client(service);
    return withDeadline(this.signal, REQUEST_TIMEOUT_MS, (abortSignal) =>
      request(client, { abortSignal }).catch((error: unknown) => {
        // Drop the hint for programmers that the SDK adds when it cannot parse a reply.
        const [cause = ''] = messageOf(abortSignal.aborted ? abortSignal.reason : error).split(
          ' Deserialization error',
        );
        const { name, $fault } = error as { name: string; $fault?: string };
        if (!$fault) throw new Error(`cannot ${what}: ${cause}`);
        throw new CloudError(name, `cannot ${what}: ${name}: ${cause}`, isPermanentAwsCode(name));
      }),
    );
  }

  /** A bearer token for an EKS cluster: a presigned GetCallerIdentity, which EKS honours for 15 minutes. */
  async eksToken(cluster: string): Promise<string> {
    const [{ config }, { SignatureV4 }] = await Promise.all([
      this.#client('sts'),
      import('@smithy/signature-v4'),
    ]);
    const { region } = this.config;
    // EKS accepts only STS's own regional host, whatever endpoint the SDK was given.
    const { hostname } = config.endpointProvider({ Region: region }).url;
    const { credentials, sha256 } = config;
    const signer = new SignatureV4({ service: 'sts', region, credentials, sha256 });
    const request = {
      method: 'GET',
      protocol: 'https:',
      hostname,
      path: '/',
      query: { Action: 'GetCallerIdentity', Version: '2011-06-15' },
      headers: { host: hostname, 'x-k8s-aws-id': cluster },
    };
    const { query } = await signer.presign(request, { expiresIn: 60 });
    const url = `https://${hostname}/?${new URLSearchParams(query as Record<string, string>).toString()}`;
    return `k8s-aws-v1.${Buffer.from(url).toString('base64url')}`;
  }

  async close(): Promise<void> {
    for (const client of Object.values(this.clients)) (await client).destroy();
  }

  #client<Name extends keyof Services>(service: Name): Promise<Services[Name]> {
    return (this.clients[service] ??= SERVICES[service](this.config).then(withDoor)) as Promise<
      Services[Name]
    >;
  }
}
