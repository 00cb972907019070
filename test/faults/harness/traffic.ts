// What passes through the proxies: reads and writes go to the run that they belong to, and watches can be spoilt.
import type { Exchange } from '../../support/proxies.ts';
import type { Setting } from './scenario.ts';

/** Access reviews and token requests store nothing. */
export function nameKubernetesWrite({ method, url, body }: Exchange) {
  const path = url
    .split('?')[0]
    .replace(/^.*?\/(api|apis\/[^/]+)\/[^/]+\/(namespaces\/[^/]+\/(?!status$))?/, '');
  if (method === 'GET' || /reviews$|\/token$/.test(path)) return undefined;
  const named = method === 'POST' && !/^events$|\//.test(path);
  return `${method} ${decodeURIComponent(path)}${named ? `/${JSON.parse(body).metadata?.name}` : ''}`;
}

export const isWatch = ({ url }: Exchange) => /[?&]watch=true/.test(url);

/** The same for each renewal of a watch. */
export const watchKey = ({ url }: Exchange) => url.replace(/(resourceVersion|timeoutSeconds)=\d*/g, '');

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
  writers = new Set<Writer>();
  watches = new Set<OpenWatch>();
  token = 'first';
  /** Sees each request to the API server first, and returns something if it has dealt with it. */
  gate?: (exchange: Exchange) => unknown;

  constructor({ api, others = [] }: Setting) {
    api.intercept(/./, (exchange) => {
      if (exchange.headers.authorization !== `Bearer ${this.token}`)
        return exchange.refuse(401, 'Unauthorized');
      if (this.gate?.(exchange)) return;
      return isWatch(exchange) ? this.#relay(exchange) : this.#route(exchange, nameKubernetesWrite);
    });
    for (const { proxy, nameWrite = nameKubernetesWrite } of others)
      proxy.intercept(/./, (exchange) => this.#route(exchange, nameWrite));
  }

  cutWatches() {
    for (const { exchange } of this.watches) exchange.response.destroy();
  }

  #route(exchange: Exchange, nameWrite) {
    const name = nameWrite(exchange);
    const writer = [...this.writers].find((each) => each.owns(exchange.url + exchange.body));
    if (!writer) return exchange.pass();
    return name ? writer.write(name, exchange) : writer.read(exchange);
  }

  async #relay(exchange: Exchange) {
    const { response } = exchange;
    const watch: OpenWatch = { exchange };
    this.watches.add(watch);
    response.on('close', () => this.watches.delete(watch));
    const answer = await exchange.send();
    if (response.destroyed) return answer.destroy();
    response.on('close', () => answer.destroy()).writeHead(answer.statusCode, answer.headers);
    response.flushHeaders();
    answer
      .on('data', (chunk) => (watch.spoil ? watch.spoil(chunk) : response.write(chunk)))
      .on('end', () => watch.spoil ?? response.end())
      .on('error', () => watch.spoil ?? response.destroy());
  }
}
