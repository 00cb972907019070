/** `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`, as Go programs such as kubectl read them. */
import { BlockList, isIP } from 'node:net';

type Env = NodeJS.ProcessEnv;

const LOOPBACK = ['127.0.0.0/8', '::1'];

const variable = (env: Env, name: string): string => (env[name] || env[name.toLowerCase()] || '').trim();

function isWithin(address: string, network: string, bits?: number): boolean {
  const familyOf = (ip: string): 'ipv4' | 'ipv6' => (isIP(ip) === 4 ? 'ipv4' : 'ipv6');
  const width = isIP(network) === 4 ? 32 : 128;
  if ((bits ?? 0) > width) return false;
  const list = new BlockList();
  list.addSubnet(network, bits ?? width, familyOf(network));
  return list.check(address, familyOf(address));
}

/** An entry is `*`, a CIDR, or an address or a domain with an optional port. A leading dot means only subdomains. */
function covers(entry: string, host: string, port: string): boolean {
  if (entry === '*') return true;
  const [, network = '', bits] = /^(.+)\/(\d+)$/.exec(entry) ?? [];
  if (isIP(network)) return isIP(host) > 0 && isWithin(host, network, Number(bits));
  const [, bracketed, bare, onlyPort] = /^(?:\[(.+)\]|([^:]+)):(\d*)$/.exec(entry) ?? [];
  if (onlyPort && onlyPort !== port) return false;
  const name = (bracketed ?? bare ?? entry).replace(/^\*\./, '.');
  if (isIP(host)) return isIP(name) > 0 && isWithin(host, name);
  return name.startsWith('.') ? host.endsWith(name) : `.${host}`.endsWith(`.${name}`);
}

function isListed(entries: string[], { hostname, port, protocol }: URL): boolean {
  const host = hostname.replace(/^\[|\]$/g, '');
  return entries.some((entry) => covers(entry, host, port || (protocol === 'https:' ? '443' : '80')));
}

export function isLoopback(server: URL): boolean {
  return server.hostname === 'localhost' || isListed(LOOPBACK, server);
}

/** Whether a server is on loopback, or `NO_PROXY` lists it. */
export function bypassesProxy(server: URL, env: Env = process.env): boolean {
  const entries = variable(env, 'NO_PROXY')
    .split(',')
    .flatMap((entry) => entry.trim().toLowerCase() || []);
  return isLoopback(server) || isListed(entries, server);
}

export function isProxyUrl(url: string): boolean {
  return /^(https?|socks[45]?[ah]?):\/\//.test(url) && URL.canParse(url);
}

/** The proxy that the environment names for a server. Errors never quote the URL, which may hold a password. */
export function proxyFor(server: URL, env: Env = process.env): string | undefined {
  const name = server.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const given = variable(env, name);
  if (!given || bypassesProxy(server, env)) return undefined;
  const url = given.includes('://') ? given : `http://${given}`;
  if (!isProxyUrl(url)) throw new Error(`${name} must be an http://, https:// or socks5:// URL`);
  return url;
}
