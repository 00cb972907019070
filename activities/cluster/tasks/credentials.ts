/** The root password and the token-signing key. They are made here, stay on the control plane, and never leave this file. */
import { generateKeyPair, randomBytes } from 'node:crypto';
import { promisify } from 'node:util';
import { inNamespace, marked } from '../../../domain/cluster/compare.ts';
import {
  BOOTSTRAP_CONFIG,
  bootstrapConfigOf,
  JWKS_SECRET,
  jwksSecretOf,
} from '../../../domain/cluster/credentials.ts';
import { READY } from '../../../domain/cluster/graph.ts';
import { assertOurs, tagsOf } from '../../../domain/cluster/names.ts';
import { Refusal } from '../../../domain/cluster/refusal.ts';
import { Clusters, ID, OWNER, TOKEN_AUTH_LABELS } from '../../../domain/cluster/resource.ts';
import {
  ConfigMaps,
  Secrets,
  type Key,
  type KubeObject,
  type ResourceType,
} from '../../../domain/kubernetes.ts';
import { objectName, type Desired } from '../../../domain/objects.ts';
import { applyDiffering, applying } from '../objects.ts';
import type { Survey } from '../survey.ts';
import { defineTask, write, type Write } from '../task.ts';

interface Credential {
  suffix: string;
  field: string;
  labels?: Record<string, string>;
  generate: () => Promise<string>;
}

const newPassword = (): string => randomBytes(24).toString('base64url');

const ROOT: Credential = {
  suffix: 'root',
  field: 'password',
  generate: () => Promise.resolve(newPassword()),
};

const SIGNING_KEY: Credential = {
  suffix: 'token-auth',
  field: 'private-key.pem',
  labels: TOKEN_AUTH_LABELS,
  async generate() {
    const { privateKey } = await promisify(generateKeyPair)('rsa', { modulusLength: 2048 });
    return privateKey.export({ type: 'pkcs8', format: 'pem' }).toString();
  },
};

function keyOf({ cluster: { metadata } }: Survey, { suffix }: Credential): Key {
  return { namespace: metadata.namespace, name: `${metadata.name}-${suffix}` };
}

async function readValue(survey: Survey, credential: Credential): Promise<Buffer | undefined> {
  const key = keyOf(survey, credential);
  const name = objectName(Secrets, key);
  const secret = await survey.means.control.get(Secrets, key);
  if (!secret) return undefined;
  const predecessors =
    tagsOf(secret)[OWNER] === survey.names.owner && secret.metadata.ownerReferences?.length;
  if (predecessors && secret.metadata.labels?.[ID] !== survey.names.id) {
    throw new Error(`${name} is of an earlier Cluster of this name, and has not been garbage-collected yet`);
  }
  assertOurs(survey.names, name, tagsOf(secret));
  const value = secret.data?.[credential.field];
  if (!value)
    throw new Refusal('Invalid', `${name} has no ${credential.field}: restore it, or delete the Secret`);
  return Buffer.from(value, 'base64');
}

async function readPublic(survey: Survey, type: ResourceType, name: string): Promise<KubeObject | undefined> {
  const key = inNamespace(survey.names, name);
  const live = await survey.plane.get(type, key);
  if (live) assertOurs(survey.names, objectName(type, key), tagsOf(live));
  return live;
}

/** A create, never an apply: of two attempts one fails, so the data plane only hears of the value that was stored. */
function generating(survey: Survey, credential: Credential, publicPart: (value: Buffer) => Desired): Write {
  const { cluster, names, means, plane } = survey;
  const { name, uid } = cluster.metadata;
  const ownerReferences = [
    { apiVersion: Clusters.apiVersion, kind: Clusters.kind, name, uid, controller: true },
  ];
  const metadata = marked(names, {
    ...keyOf(survey, credential),
    labels: credential.labels,
    ownerReferences,
  });
  return write(`create ${objectName(Secrets, metadata)}`, async () => {
    const value = await credential.generate();
    const secret = { metadata, stringData: { [credential.field]: value } };
    await means.control.create(Secrets, secret);
    await applying(plane, { desired: publicPart(Buffer.from(value)) }).run();
  });
}

async function planRoot(survey: Survey): Promise<Write[]> {
  const { names, plane } = survey;
  const [live, objects] = await Promise.all([
    readPublic(survey, ConfigMaps, BOOTSTRAP_CONFIG),
    survey.operatorObjects(),
  ]);
  // TiDB runs the statement on its first boot only, so from then on a new password would be a false one.
  const booted = objects.some(Boolean);
  if (booted && live) return [];
  const password = await readValue(survey, ROOT);
  if (!password && !booted) return [generating(survey, ROOT, (value) => bootstrapConfigOf(names, value))];
  // Pods mount it even so. With the password lost, it gets one that nobody knows rather than none.
  return applyDiffering(plane, [{ desired: bootstrapConfigOf(names, password ?? newPassword()), live }]);
}

async function planSigningKey(survey: Survey): Promise<Write[]> {
  if (!survey.cluster.spec.tokenAuth) return [];
  const [live, privateKey] = await Promise.all([
    readPublic(survey, Secrets, JWKS_SECRET),
    readValue(survey, SIGNING_KEY),
  ]);
  function publicPart(value: Buffer): Desired {
    try {
      return jwksSecretOf(survey.names, value);
    } catch {
      const name = objectName(Secrets, keyOf(survey, SIGNING_KEY));
      throw new Refusal(
        'Invalid',
        `${SIGNING_KEY.field} in ${name} is not an RSA key: delete the Secret for a new one`,
      );
    }
  }
  if (!privateKey) return [generating(survey, SIGNING_KEY, publicPart)];
  return applyDiffering(survey.plane, [{ desired: publicPart(privateKey), live }]);
}

/** Owner references and the namespace remove what it makes. */
export const credentials = defineTask({
  observe: async (survey) => (await Promise.all([planRoot(survey), planSigningKey(survey)])).flat(),
  ensure: (writes) => writes,
  ready: () => READY,
});
