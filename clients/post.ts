import { messageOf } from '../domain/errors.ts';

/** Rejects unless the answer is a success. A webhook's URL is often its secret, so an error names only the origin. */
export async function postJson(
  address: string,
  value: object,
  signal: AbortSignal,
  type = 'application/json',
): Promise<void> {
  const url = new URL(address);
  const headers = new Headers({ 'content-type': type });
  // fetch refuses credentials in a URL.
  const login = `${decodeURIComponent(url.username)}:${decodeURIComponent(url.password)}`;
  if (url.username) headers.set('authorization', `Basic ${Buffer.from(login).toString('base64')}`);
  url.username = url.password = '';

  const request = {
    method: 'POST',
    headers,
    body: JSON.stringify(value),
    signal,
    redirect: 'error',
  } as const;
  const response = await fetch(url, request).catch((error: unknown) => {
    throw new Error(`${url.origin}: ${messageOf((error as Error).cause ?? error)}`);
  });
  await response.body?.cancel();
  if (!response.ok) throw new Error(`${url.origin} answered ${response.status}`);
}
