// A pod's volumes as folders, laid out as a kubelet does it.
import { existsSync, mkdirSync, mkdtempSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { ConfigMaps, Secrets } from '../../../domain/kubernetes.ts';

/** The value of a downward API path, such as `metadata.labels['app']`. */
export const fieldOf = (pod, path: string) =>
  String([...path.matchAll(/\['(.+?)'\]|[^.[]+/g)].reduce((at, [part, key]) => at?.[key ?? part], pod) ?? '');

/** The keys of a ConfigMap or Secret, as Buffers. Rejects if a required one is missing, which holds the pod back. */
export async function dataOf(kube, type, namespace: string, name: string, optional = false) {
  const object = await kube.get(type, { namespace, name });
  if (!object && !optional) throw new Error(`${type.kind} ${namespace}/${name} not found`);
  const encoding = type === Secrets ? 'base64' : 'utf8';
  const entries = Object.entries(object?.data ?? {});
  return Object.fromEntries(entries.map(([key, text]) => [key, Buffer.from(text, encoding)]));
}

async function filesOf(site, pod, source, tokens) {
  const { namespace, name, uid } = pod.metadata;
  const { configMap, secret, downwardAPI, serviceAccountToken, projected } = source;
  if (projected) {
    const parts = await Promise.all(projected.sources.map((each) => filesOf(site, pod, each, tokens)));
    return Object.assign({}, ...parts);
  }
  if (downwardAPI)
    return Object.fromEntries(
      downwardAPI.items.map(({ path, fieldRef }) => [path, fieldOf(pod, fieldRef.fieldPath)]),
    );
  if (serviceAccountToken) {
    const { path, audience, expirationSeconds } = serviceAccountToken;
    const boundObjectRef = { apiVersion: 'v1', kind: 'Pod', name, uid };
    const spec = { audiences: audience && [audience], expirationSeconds, boundObjectRef };
    const url = `/api/v1/namespaces/${namespace}/serviceaccounts/${pod.spec.serviceAccountName}/token`;
    tokens[path] ??= (await site.kube.postPath(url, { spec })).status.token;
    return { [path]: tokens[path] };
  }
  // The sandbox runs no controller that publishes this ConfigMap.
  if (configMap?.name === 'kube-root-ca.crt') return { 'ca.crt': site.authority };
  const chosen = configMap ?? secret;
  if (!chosen) throw new Error(`this kubelet cannot mount ${JSON.stringify(source)}`);
  const type = secret ? Secrets : ConfigMaps;
  const data = await dataOf(site.kube, type, namespace, chosen.secretName ?? chosen.name, chosen.optional);
  if (!chosen.items) return data;
  const absent = chosen.items.find(({ key }) => !(key in data));
  if (absent && !chosen.optional) throw new Error(`references non-existent key ${absent.key}`);
  return Object.fromEntries(
    chosen.items.filter(({ key }) => key in data).map(({ key, path }) => [path, data[key]]),
  );
}

/** Changes all files at once, by moving the link `..data` that they all go through. */
function swap(folder: string, files: Record<string, string | Buffer>) {
  const version = mkdtempSync(join(folder, '..v'));
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(version, path)), { recursive: true });
    writeFileSync(join(version, path), content);
  }
  symlinkSync(basename(version), join(folder, '..data_tmp'));
  renameSync(join(folder, '..data_tmp'), join(folder, '..data'));
  for (const top of new Set(Object.keys(files).map((path) => path.split('/')[0])))
    if (!existsSync(join(folder, top))) symlinkSync(join('..data', top), join(folder, top));
}

/** Returns a function that brings `folder` up to date with the pod's volumes. */
export function volumesOf(site, pod, folder: string) {
  const [written, tokens] = [{}, {}];
  return async function refresh() {
    for (const { name, ...source } of pod.spec.volumes ?? []) {
      mkdirSync(join(folder, name), { recursive: true });
      if (source.emptyDir) continue;
      const files = await filesOf(site, pod, source, tokens);
      if (written[name] !== JSON.stringify(files)) swap(join(folder, name), files);
      written[name] = JSON.stringify(files);
    }
  };
}
