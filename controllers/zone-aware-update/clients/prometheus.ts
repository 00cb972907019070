import { messageOf, readJson, z } from 'pawl';

const MAX_REPLY_MIB = 1;

const replySchema = z.discriminatedUnion('status', [
  z.object({ status: z.literal('error'), error: z.string() }),
  z.object({
    status: z.literal('success'),
    data: z.object({ resultType: z.string(), result: z.array(z.unknown()) }),
  }),
]);

/** Whether an instant query returns any series. Throws if the query cannot be answered. */
export async function returnsSeries(address: string, query: string, signal: AbortSignal): Promise<boolean> {
  const url = new URL(address);
  url.pathname = `${url.pathname.replace(/\/$/, '')}/api/v1/query`;
  // fetch refuses credentials in a URL, and would quote them in its error.
  const login = `${decodeURIComponent(url.username)}:${decodeURIComponent(url.password)}`;
  const headers = url.username
    ? { authorization: `Basic ${Buffer.from(login).toString('base64')}` }
    : undefined;
  url.username = url.password = '';

  const body = new URLSearchParams({ query, limit: '1' });
  const response = await fetch(url, { method: 'POST', headers, body, signal, redirect: 'error' }).catch(
    (error: unknown) => {
      throw new Error(`${url.origin}: ${messageOf((error as Error).cause ?? error)}`);
    },
  );
  const reply = replySchema.safeParse(await readJson(response.body, MAX_REPLY_MIB)).data;
  if (reply?.status === 'error') throw new Error(reply.error);
  if (!reply || !response.ok)
    throw new Error(`${url.origin} answered ${response.status} with no query result`);
  const { resultType, result } = reply.data;
  if (resultType !== 'vector' && resultType !== 'matrix') {
    throw new Error(`it returns a ${resultType}; write it to return series, as in "errors > 0"`);
  }
  return result.length > 0;
}
