/** What passes through the proxies: reads and writes go to the run that they belong to, and watches can be spoilt. */
import { beginReply, type Exchange, type Handler } from './proxies.ts';
import type { Rig } from './rig.ts';

type NameWrite = (exchange: Exchange) => string | undefined;

/** Such as "DELETE pods/web-0". Access reviews and token requests store nothing, so they are no writes. */
export function nameKubernetesWrite({ method, url, body }: Exchange): string | undefined {
  const path = url
    .replace(/\?.*/, '')
    .replace(/^.*?\/(api|apis\/[^/]+)\/[^/]+\/(namespaces\/[^/]+\/(?!status$))?/, '');
  if (method === 'GET' || /reviews$|\/token$/.test(path)) return undefined;
  if (method !== 'POST' || /^events$|\//.test(path)) return `${method} ${decodeURIComponent(path)}`;
  const { name, generateName = '' } =
    (JSON.parse(body) as { metadata?: Record<string, string> }).metadata ?? {};
  return `${method} ${path}/${name ?? generateName}`;
}

/** A write without the number that tells it from its repeats. */
export const unnumbered = (write: string): string => write.replace(/ #\d+$/, '');

/** A status or an Event. */
export const isReport = (write: string): boolean => /^POST events$|\/status$/.test(unnumbered(write));

export const isWatch = ({ url }: Exchange): boolean => /[?&]watch=true/.test(url);

/** The same for each renewal of a watch. */
export const watchKey = ({ url }: Exchange): string =>
  url.replace(/(resourceVersion|timeoutSeconds)=\d*/g, '');

interface OpenWatch {
  exchange: Exchange;
  /** Takes over what the API server sends from now on. */
  spoil?: (chunk: Buffer) => void;
}

interface Writer {
  owns(text: string): boolean;
  write(name: string, exchange: Exchange): unknown;
  read(exchange: Exchange): unknown;
}

export class Traffic {
  readonly writers = new Set<Writer>();
  readonly watches = new Set<OpenWatch>();
  token = 'first';
  /** Sees each request to the API server first, and returns something if it has dealt with it. */
  gate?: Handler;

  readonly #stops: (() => void)[];

  constructor({ api, others }: Rig) {
    const stop = api.intercept(/./, (exchange) => {
      if (exchange.headers.authorization !== `Bearer ${this.token}`)
        return exchange.refuse(401, 'Unauthorized');
      if (this.gate?.(exchange)) return undefined;
      return isWatch(exchange) ? this.#relay(exchange) : this.#route(exchange, nameKubernetesWrite);
    });
    const rest = others.map(({ proxy, nameWrite = nameKubernetesWrite }) =>
      proxy.intercept(/./, (exchange) => this.#route(exchange, nameWrite)),
    );
    this.#stops = [stop, ...rest];
  }

  close(): void {
    for (const stop of this.#stops) stop();
  }

  cutWatches(): void {
    for (const { exchange } of this.watches) exchange.response.destroy();
  }

  #route(exchange: Exchange, nameWrite: NameWrite): unknown {
    const name = nameWrite(exchange);
    const writer = [...this.writers].find((each) => each.owns(exchange.url + exchange.body));
    if (!writer) return exchange.pass();
    return name ? writer.write(name, exchange) : writer.read(exchange);
  }

  async #relay(exchange: Exchange): Promise<void> {
    const { response } = exchange;
    const watch: OpenWatch = { exchange };
    this.watches.add(watch);
    response.on('close', () => this.watches.delete(watch));
    const answer = await exchange.send();
    if (response.destroyed) return void answer.destroy();
    response.on('close', () => answer.destroy());
    beginReply(exchange, answer).flushHeaders();
    answer
      .on('data', (chunk: Buffer) => (watch.spoil ? watch.spoil(chunk) : response.write(chunk)))
      .on('end', () => watch.spoil ?? response.end())
      .on('error', () => watch.spoil ?? response.destroy());
  }
}
