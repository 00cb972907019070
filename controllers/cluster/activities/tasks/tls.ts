/** The certificate that TiDB shows to SQL clients. The authority's key stays on the control plane. */
import type { X509Certificate } from 'node:crypto';
import { applyObject, iso, objectName, Secrets, secretText, Services, shortHash, toSecond } from 'pawl';
import type { Desired, Secret } from 'pawl';
import { isRestoring } from '../../domain/backup-health.ts';
import { inNamespace, owned, withOwnerTags } from '../../domain/compare.ts';
import { failure, READY, waitFor, type Verdict } from '../../domain/graph.ts';
import { isOurs, OWNER, ownerReferenceTo, ownOrAbsent, tagsOf } from '../../domain/names.ts';
import { Refusal } from '../../domain/refusal.ts';
import { addressOf, SQL_SERVICE } from '../../domain/service.ts';
import { certificateOf, hostsOf, isAgeing, needsIssuing, wantsTls, type KeyPair } from '../../domain/tls.ts';
import { readSource } from '../copies.ts';
import { issueAuthority, issueServer } from '../issue.ts';
import { applyDiffering } from '../objects.ts';
import type { Survey } from '../survey.ts';
import { write, type Task, type Write } from '../task.ts';

const WARN_MS = 14 * 86_400_000;

function pairIn(secret: Secret | undefined, name: 'ca' | 'tls'): KeyPair {
  const [cert = '', key = ''] = ['crt', 'key'].map((part) => secret && secretText(secret, `${name}.${part}`));
  return { cert, key };
}

async function readServed({ names, operator, plane }: Survey): Promise<Secret | undefined> {
  return ownOrAbsent(names, Secrets, await plane.get(Secrets, inNamespace(names, operator.tlsSecret)));
}

/** Changes with the certificate that the data plane has. TiDB reads its certificate only when it starts. */
export async function servedCertificate(survey: Survey): Promise<string | undefined> {
  const data = (await readServed(survey))?.data;
  return data && shortHash(JSON.stringify([data['tls.crt'], data['ca.crt']]));
}

function servedSecretOf({ names, operator }: Survey, { cert, key }: KeyPair, authority: string): Desired {
  const files = Object.entries({ 'tls.crt': cert, 'tls.key': key, 'ca.crt': authority });
  const data = Object.fromEntries(files.map(([name, text]) => [name, Buffer.from(text).toString('base64')]));
  return owned(names, Secrets, inNamespace(names, operator.tlsSecret), { data });
}

async function serving(survey: Survey, pair: KeyPair, authority: string): Promise<Write[] | Verdict> {
  const desired = servedSecretOf(survey, pair, authority);
  const writes = applyDiffering(survey.plane, [{ desired, live: await readServed(survey) }]);
  return writes.length > 0 ? writes : READY;
}

const expiryOf = ({ validTo }: X509Certificate): string => toSecond(iso(Date.parse(validTo)));

async function fromSecret(survey: Survey, name: string): Promise<Write[] | Verdict> {
  const field = 'spec.tls.secretName';
  const source = await readSource(survey, { field, name, keys: ['tls.crt', 'tls.key'] });
  if ('state' in source) return source;
  const pair = pairIn(source, 'tls');
  const certificate = certificateOf(pair);
  const named = `${field} names ${objectName(Secrets, source.metadata)}`;
  if (!certificate)
    return failure('CertificateInvalid', `${named}, whose tls.crt and tls.key are not a pair in PEM`, false);
  const expiresAt = expiryOf(certificate);
  survey.learn({ tls: { expiresAt } });
  const leftMs = Date.parse(expiresAt) - Date.now();
  if (leftMs < 0) return failure('CertificateInvalid', `${named}, which expired at ${expiresAt}`, false);
  if (leftMs < WARN_MS)
    survey.warnings.push({
      reason: 'CertificateExpiring',
      message: `${named}, which expires at ${expiresAt}`,
    });
  // TiDB needs an authority for its clients' certificates. The server's own certificate has signed none.
  return serving(survey, pair, pairIn(source, 'ca').cert || certificate.toString());
}

/** Each write of the Secret has a precondition, so of two attempts only one gives the data plane a certificate. */
function issuing(survey: Survey, name: string, secret: Secret | undefined, hosts: string[]): Write {
  const { cluster, names, means, plane } = survey;
  const key = { namespace: cluster.metadata.namespace, name };
  return write(`issue a certificate in ${objectName(Secrets, key)}`, async () => {
    const [now, stored] = [Date.now(), pairIn(secret, 'ca')];
    const current = certificateOf(stored);
    const authority =
      current && !isAgeing(current, now)
        ? stored
        : await issueAuthority(names.base, now, current && stored.key);
    const pair = await issueServer(authority, hosts, now);
    const stringData = {
      'ca.crt': authority.cert,
      'ca.key': authority.key,
      'tls.crt': pair.cert,
      'tls.key': pair.key,
    };
    const metadata = withOwnerTags(names, { ...key, ownerReferences: [ownerReferenceTo(cluster)] });
    const { resourceVersion } = secret?.metadata ?? {};
    await (secret
      ? means.control.patch(Secrets, key, { metadata: { resourceVersion }, stringData })
      : means.control.create(Secrets, { metadata, stringData }));
    await applyObject(plane, servedSecretOf(survey, pair, authority.cert));
  });
}

async function issued(survey: Survey): Promise<Write[] | Verdict> {
  const { cluster, names, means, plane } = survey;
  const key = { namespace: cluster.metadata.namespace, name: `${cluster.metadata.name}-issued-tls` };
  const [secret, service] = await Promise.all([
    means.control.get(Secrets, key),
    plane.get(Services, inNamespace(names, SQL_SERVICE)),
  ]);
  const name = objectName(Secrets, key);
  if (secret && tagsOf(secret)[OWNER] === names.owner && !isOurs(names, tagsOf(secret)))
    return waitFor('Terminating', `${name} is of an earlier Cluster of this name, and has not gone yet`);
  ownOrAbsent(names, Secrets, secret);
  const address = addressOf(service);
  // Waiting saves TiDB a restart. A restore needs the database first, so it cannot wait.
  if (!secret && !address && !isRestoring(cluster))
    return waitFor('ServiceNotReady', `the certificate needs the address of Service ${SQL_SERVICE}`);

  const hosts = hostsOf(cluster, names, SQL_SERVICE, address);
  if (!secret) return [issuing(survey, key.name, undefined, hosts)];
  const [authority, pair, now] = [pairIn(secret, 'ca'), pairIn(secret, 'tls'), Date.now()];
  const [root, certificate] = [certificateOf(authority), certificateOf(pair)];
  // Every client would refuse a new authority, so only a person may decide on one.
  if (!root)
    throw new Refusal('Invalid', `${name} has a broken ca.crt or ca.key: restore it, or delete the Secret`);
  if (!certificate || isAgeing(root, now) || needsIssuing(pair, root, hosts, now))
    return [issuing(survey, key.name, secret, hosts)];
  survey.learn({ tls: { expiresAt: expiryOf(certificate), authority: root.toString() } });
  return serving(survey, pair, authority.cert);
}

export const tls: Task = {
  applies: ({ cluster }) => wantsTls(cluster) || cluster.status?.tls !== undefined,
  async check(survey) {
    const name = survey.cluster.spec.tls?.secretName;
    if (wantsTls(survey.cluster)) return name ? fromSecret(survey, name) : issued(survey);
    survey.learn({ tls: undefined });
    return READY;
  },
  // An owner reference and the namespace remove the Secrets.
  destroy: () => Promise.resolve([]),
};
