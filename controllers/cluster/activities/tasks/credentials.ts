/** The root password and the token-signing key. They stay on the control plane, and no other file handles them. */
import { generateKeyPair, randomBytes } from 'node:crypto';
import { promisify } from 'node:util';
import {
  applyObject,
  ConfigMaps,
  hasCode,
  hasFinalizer,
  isDeleting,
  objectName,
  Secrets,
  secretText,
  setFinalizer,
  type Desired,
  type Key,
  type KubeObject,
  type ResourceType,
  type Secret,
} from 'pawl';
import { inNamespace, withOwnerTags } from '../../domain/compare.ts';
import { BOOTSTRAP_CONFIG, bootstrapConfigOf, JWKS_SECRET, jwksSecretOf } from '../../domain/credentials.ts';
import { READY, type Failure } from '../../domain/graph.ts';
import {
  freshId,
  holdOf,
  ID,
  isOurs,
  OWNER,
  ownerReferenceTo,
  ownOrAbsent,
  tagsOf,
  TOKEN_AUTH_LABELS,
} from '../../domain/names.ts';
import { Refusal } from '../../domain/refusal.ts';
import { passwordSecretOf } from '../../domain/reuse.ts';
import { readSource } from '../copies.ts';
import { applyDiffering } from '../objects.ts';
import type { Survey } from '../survey.ts';
import { defineTask, later, write, type Write } from '../task.ts';
import { leavesData, takenVolumes } from '../volumes.ts';

interface Credential {
  suffix: string;
  field: string;
  labels?: Record<string, string>;
  /** A new value would not work, so a finalizer keeps the Secret for as long as the database exists. */
  irreplaceable?: true;
  generate: () => Promise<string>;
}

const newPassword = (): string => randomBytes(24).toString('base64url');

const ROOT: Credential = {
  suffix: 'root',
  field: 'password',
  irreplaceable: true,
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

function readSecret(survey: Survey, credential: Credential): Promise<Secret | undefined> {
  return survey.means.control.get(Secrets, keyOf(survey, credential));
}

function valueOf(survey: Survey, credential: Credential, secret: Secret | undefined): Buffer | undefined {
  if (!secret) return undefined;
  const name = objectName(Secrets, secret.metadata);
  const predecessors =
    tagsOf(secret)[OWNER] === survey.names.owner && secret.metadata.ownerReferences?.length;
  if (predecessors && secret.metadata.labels?.[ID] !== survey.names.id) {
    const fix = `if it stays, remove its finalizer ${holdOf(survey.cluster)}`;
    throw new Error(`${name} is of an earlier Cluster of this name, and has not gone yet: ${fix}`);
  }
  ownOrAbsent(survey.names, Secrets, secret);
  const value = secret.data?.[credential.field];
  if (!value)
    throw new Refusal('Invalid', `${name} has no ${credential.field}: restore it, or delete the Secret`);
  return Buffer.from(value, 'base64');
}

async function readPublic(survey: Survey, type: ResourceType, name: string): Promise<KubeObject | undefined> {
  return ownOrAbsent(survey.names, type, await survey.plane.get(type, inNamespace(survey.names, name)));
}

function holding({ cluster, means }: Survey, secret: Secret, held: boolean): Write {
  const [hold, name] = [holdOf(cluster), objectName(Secrets, secret.metadata)];
  return write(held ? `add ${hold} to ${name}` : `remove ${hold} from ${name}`, () =>
    setFinalizer(means.control, Secrets, secret, hold, held),
  );
}

/** Uses a create, not an apply. Of two attempts one fails, so the data plane gets only the stored value. */
function generating(survey: Survey, credential: Credential, publicPart: (value: Buffer) => Desired): Write {
  const { cluster, names, means, plane } = survey;
  const owner = ownerReferenceTo(cluster);
  const { labels } = credential;
  const metadata = withOwnerTags(names, { ...keyOf(survey, credential), labels, ownerReferences: [owner] });
  return write(`create ${objectName(Secrets, metadata)}`, async () => {
    const value = await credential.generate();
    const secret = { metadata, stringData: { [credential.field]: value } };
    const created = await means.control.create(Secrets, secret);
    // A separate write: if the create lands after the Cluster has gone, no finalizer must block its Secret.
    if (credential.irreplaceable) await holding(survey, created, true).run();
    await applyObject(plane, publicPart(Buffer.from(value)));
  });
}

/** Data that comes from another database brings its root password along, and a new one would not work. */
async function firstRoot(survey: Survey): Promise<Credential | Failure> {
  const { restore, reuse } = survey.cluster.spec;
  const name = reuse
    ? passwordSecretOf(survey.cluster, await takenVolumes(survey))
    : restore?.passwordSecretName;
  if (!name) return ROOT;
  const source = await readSource(survey, {
    field: reuse ? 'spec.reuse' : 'spec.restore.passwordSecretName',
    name,
    keys: [ROOT.field],
  });
  if ('state' in source) return source;
  return { ...ROOT, generate: () => Promise.resolve(secretText(source, ROOT.field) ?? '') };
}

async function planRoot(survey: Survey): Promise<Write[] | Failure> {
  const { cluster, names, plane } = survey;
  const [live, objects, secret] = await Promise.all([
    readPublic(survey, ConfigMaps, BOOTSTRAP_CONFIG),
    survey.operatorObjects(),
    readSecret(survey, ROOT),
  ]);
  const loose =
    secret && isOurs(names, tagsOf(secret)) && !isDeleting(secret) && !hasFinalizer(secret, holdOf(cluster));
  const hold = loose ? [holding(survey, secret, true)] : [];
  // TiDB sets the password on its first boot only, so a password that is generated later would not work.
  const booted = objects.some(Boolean);
  if (booted && live) return hold;
  const password = valueOf(survey, ROOT, secret);
  if (!password && !booted) {
    const root = await firstRoot(survey);
    return 'state' in root ? root : [generating(survey, root, (value) => bootstrapConfigOf(names, value))];
  }
  // Pods still mount the ConfigMap. If the password is lost, use an unknown one rather than leave root open.
  const desired = bootstrapConfigOf(names, password ?? newPassword());
  return [...hold, ...applyDiffering(plane, [{ desired, live }])];
}

async function planSigningKey(survey: Survey): Promise<Write[]> {
  if (!survey.cluster.spec.tokenAuth) return [];
  const [live, privateKey] = await Promise.all([
    readPublic(survey, Secrets, JWKS_SECRET),
    readSecret(survey, SIGNING_KEY).then((secret) => valueOf(survey, SIGNING_KEY, secret)),
  ]);
  function publicPart(value: Buffer): Desired {
    try {
      return jwksSecretOf(survey.names, value);
    } catch {
      const name = objectName(Secrets, keyOf(survey, SIGNING_KEY));
      const problem = `${SIGNING_KEY.field} in ${name} is not an RSA key`;
      throw new Refusal('Invalid', `${problem}: delete the Secret for a new one`);
    }
  }
  if (!privateKey) return [generating(survey, SIGNING_KEY, publicPart)];
  return applyDiffering(survey.plane, [{ desired: publicPart(privateKey), live }]);
}

/** Copies the password to a Secret with no owner, under a name that a later Cluster of this name does not use. */
function retaining({ cluster, names, means }: Survey, { metadata, data }: Secret): Write {
  const name = `${metadata.name}-${freshId(cluster)}`;
  async function copyTo(namespace: string | undefined): Promise<void> {
    const copy = { metadata: withOwnerTags(names, { namespace, name }), data };
    await means.control.create(Secrets, copy).catch((error: unknown) => {
      if (!hasCode(error, 409)) throw error;
    });
    const kept = objectName(Secrets, copy.metadata);
    await means.announce('PasswordRetained', `Kept the root password in ${kept}`);
  }
  return write(`keep the root password as ${name}`, () =>
    copyTo(metadata.namespace).catch((error: unknown) => {
      if (!hasCode(error, 403) || !error.message.includes('is being terminated')) throw error;
      // kube-system cannot be deleted, and only administrators read it.
      return copyTo('kube-system');
    }),
  );
}

export const credentials = defineTask({
  observe: (survey) => Promise.all([planRoot(survey), planSigningKey(survey)]),
  ensure: ([root, signingKey]) => (Array.isArray(root) ? [...root, ...signingKey] : signingKey),
  ready: ([root]) => (Array.isArray(root) ? READY : root),

  /** Owner references and the namespace remove the rest. */
  async destroy(survey) {
    const secret = await readSecret(survey, ROOT);
    if (!secret || !hasFinalizer(secret, holdOf(survey.cluster))) return [];
    const release = later(holding(survey, secret, false));
    // Keep a password that an earlier Cluster of this name left. That Cluster's data may still need it.
    const keep = !isOurs(survey.names, tagsOf(secret)) || (await leavesData(survey));
    return keep ? [retaining(survey, secret), release] : [release];
  },
});
