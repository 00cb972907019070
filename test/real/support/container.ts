// The bubblewrap command that runs one container of a pod.
import { copyFileSync, constants, mkdirSync, mkdtempSync, readdirSync, readlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ConfigMaps, Secrets } from '../../../domain/kubernetes.ts';
import { dataOf, fieldOf } from './volumes.ts';

/** What a registry would hold: a root folder, and the Dockerfile's settings. */
export interface Image {
  root: string;
  entrypoint?: string[];
  cmd?: string[];
  env?: Record<string, string>;
  /** Such as "1000:1000". */
  user?: string;
  workdir?: string;
}

/** An image that holds only statically linked programs, given by their paths inside it, and an empty /tmp. */
export function imageOf(workspace, programs: Record<string, string>, settings = {}): Image {
  const root = mkdtempSync(workspace.path('image-'));
  mkdirSync(join(root, 'tmp'));
  for (const [path, source] of Object.entries(programs)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    copyFileSync(source, join(root, path), constants.COPYFILE_FICLONE);
  }
  return { root, ...settings };
}

const PATH = '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin';

/** Fills in `$(NAME)`, as Kubernetes does in arguments and variables. */
const expand = (text: string, env) => text.replace(/\$\((\w+)\)/g, (whole, name) => env[name] ?? whole);

async function environmentOf(site, pod, container, image: Image) {
  const { namespace, name: hostname } = pod.metadata;
  const read = (type, { name, optional }) => dataOf(site.kube, type, namespace, name, optional);
  const { hostname: host, port } = new URL(site.server);
  const env = { PATH, HOSTNAME: hostname, HOME: '/', ...image.env };
  Object.assign(env, { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port });

  for (const { prefix = '', secretRef, configMapRef } of container.envFrom ?? []) {
    const data = await read(secretRef ? Secrets : ConfigMaps, secretRef ?? configMapRef);
    for (const [key, value] of Object.entries(data)) env[prefix + key] = String(value);
  }
  for (const { name, value = '', valueFrom = {} } of container.env ?? []) {
    const { fieldRef, secretKeyRef, configMapKeyRef } = valueFrom;
    const ref = secretKeyRef ?? configMapKeyRef;
    if (ref) env[name] = String((await read(secretKeyRef ? Secrets : ConfigMaps, ref))[ref.key] ?? '');
    else env[name] = fieldRef ? fieldOf(pod, fieldRef.fieldPath) : expand(value, env);
  }
  return env;
}

/** Mounts the image's top-level entries one by one. Overlays keep mount points and writes out of the shared image. */
function rootOf(root: string) {
  const entries = readdirSync(root, { withFileTypes: true }).filter(
    ({ name }) => !['proc', 'dev'].includes(name),
  );
  const mounts = entries.flatMap((entry) => {
    const [source, target] = [join(root, entry.name), `/${entry.name}`];
    if (entry.isSymbolicLink()) return ['--symlink', readlinkSync(source), target];
    return entry.isDirectory()
      ? ['--overlay-src', source, '--tmp-overlay', target]
      : ['--ro-bind', source, target];
  });
  const folders = ['/', ...entries.filter((entry) => entry.isDirectory()).map(({ name }) => `/${name}`)];
  return { mounts, folders };
}

/** Rejects, as a kubelet does, if the container's settings cannot be met. `volumes` is the folder that holds them. */
export async function containerCommand(
  site,
  pod,
  container,
  image: Image,
  volumes: string,
  hostsFile: string,
) {
  const security = { ...pod.spec.securityContext, ...container.securityContext };
  const [imageUser = '0', imageGroup = '0'] = image.user?.split(':') ?? [];
  const [uid, gid] = [security.runAsUser ?? imageUser, security.runAsGroup ?? imageGroup].map(String);
  if (security.runAsNonRoot && !(Number(uid) > 0))
    throw new Error(`container has runAsNonRoot and image will run as ${uid}`);

  const env = await environmentOf(site, pod, container, image);
  const args = container.args ?? (container.command ? [] : (image.cmd ?? []));
  const command = [...(container.command ?? image.entrypoint ?? []), ...args].map((each) =>
    expand(each, env),
  );

  const writable = new Set(pod.spec.volumes?.filter(({ emptyDir }) => emptyDir).map(({ name }) => name));
  const mounts = (container.volumeMounts ?? []).flatMap(({ name, mountPath, subPath = '', readOnly }) => [
    writable.has(name) && !readOnly ? '--bind' : '--ro-bind',
    join(volumes, name, subPath),
    mountPath,
  ]);

  const root = rootOf(image.root);
  // A volume that covers one of the image's folders, such as /tmp, keeps its own mode.
  const uncovered = root.folders.filter((path) => !mounts.includes(path));
  return [
    ...['bwrap', '--die-with-parent', '--as-pid-1', '--clearenv', '--cap-drop', 'ALL'],
    ...['--unshare-user', '--uid', uid, '--gid', gid, '--unshare-pid', '--unshare-ipc'],
    ...['--unshare-uts', '--hostname', pod.metadata.name],
    ...root.mounts,
    ...['--proc', '/proc', '--dev', '/dev', '--ro-bind', hostsFile, '/etc/hosts', ...mounts],
    ...(security.readOnlyRootFilesystem ? uncovered.flatMap((path) => ['--remount-ro', path]) : []),
    ...Object.entries(env).flatMap(([name, value]) => ['--setenv', name, value]),
    ...['--chdir', container.workingDir ?? image.workdir ?? '/', '--', ...command],
  ];
}
