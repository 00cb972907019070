/** Google's default credentials, and the one GKE call that Pawl makes. */
import { aborted, messageOf, readJson, withDeadline, z } from 'pawl';
import { CloudError } from './cloud-error.ts';

const REQUEST_TIMEOUT_MS = 20_000;
const MAX_REPLY_MIB = 8;
const PERMANENT = ['PERMISSION_DENIED', 'INVALID_ARGUMENT'];

const clusterSchema = z.object({
  endpoint: z.string().min(1),
  masterAuth: z.object({ clusterCaCertificate: z.string() }),
});
const errorSchema = z.object({ error: z.object({ status: z.string(), message: z.string() }) });

async function accessToken(projectId: string, signal: AbortSignal): Promise<string> {
  const { GoogleAuth } = await import('google-auth-library');
  // With no project, the library would run gcloud and ask the metadata service for one.
  const auth = new GoogleAuth({ projectId, scopes: 'https://www.googleapis.com/auth/cloud-platform' });
  // The library takes no abort signal. A SyntaxError would quote the credentials file, so it is reworded.
  const token = await Promise.race([auth.getAccessToken(), aborted(signal)]).catch((error: unknown) => {
    const cause = (error as Error).name === 'SyntaxError' ? 'their file is not JSON' : messageOf(error);
    throw new Error(`cannot get Google credentials: ${cause}`);
  });
  if (!token) throw new Error('cannot get Google credentials: no token came in time');
  return token;
}

/** The token also works for the cluster's API. Resolves with undefined only if GKE says the cluster is gone. */
export function describeGke(
  projectId: string,
  path: string,
  parent: AbortSignal,
): Promise<{ server: string; authority: string; token: string } | undefined> {
  // gcloud's variable, for Private Service Connect.
  const api = process.env.CLOUDSDK_API_ENDPOINT_OVERRIDES_CONTAINER || 'https://container.googleapis.com/';
  return withDeadline(parent, REQUEST_TIMEOUT_MS, async (signal) => {
    const token = await accessToken(projectId, signal);
    const request = { headers: { authorization: `Bearer ${token}` }, signal, redirect: 'error' } as const;
    const fail = (error: unknown): never => {
      throw new Error(`cannot get ${path}: ${messageOf((error as Error).cause ?? error)}`);
    };
    const response = await fetch(new URL(`v1/${path}`, api), request).catch(fail);
    const body = await readJson(response.body, MAX_REPLY_MIB).catch(fail);
    const cluster = clusterSchema.safeParse(body).data;
    if (response.ok && cluster) {
      return {
        server: `https://${cluster.endpoint}`,
        authority: cluster.masterAuth.clusterCaCertificate,
        token,
      };
    }
    // A bare 404, as from a proxy, is no proof that the cluster is gone.
    const { error } = errorSchema.safeParse(body).data ?? {};
    if (!error) throw new Error(`cannot get ${path}: the answer (${response.status}) has no endpoint`);
    if (error.status === 'NOT_FOUND') return undefined;
    const permanent = PERMANENT.includes(error.status);
    throw new CloudError(error.status, `cannot get ${path}: ${error.message}`, permanent);
  });
}
