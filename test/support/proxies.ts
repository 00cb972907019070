// The fault harness's proxies, for one test file.
import { writeKubeconfig } from '../../sandbox/control-plane.ts';
import * as proxies from '../../testing/faults/proxies.ts';
import { sandbox, unique, workspace } from './stack.ts';

export const listen = (server) => proxies.listen(server, workspace.signal);
export const tcpProxy = (target: string) => proxies.tcpProxy(target, workspace.signal);

/** It also records requests. */
export async function apiProxy(access = sandbox.admin, userFor?: (userAgent: string) => string) {
  const requests = [];
  const observe = ({ method, url, headers, body }) => requests.push({ method, url, headers, body });
  const proxy = await proxies.httpProxy(access, workspace.signal, { userFor, observe });
  return {
    ...proxy,
    kubeconfig: await writeKubeconfig(workspace.path(unique('kubeconfig')), {
      server: proxy.server,
      as: access.as,
    }),
    /** Resolves with the next matching request, unanswered. */
    hold: (match: RegExp) =>
      new Promise<proxies.Exchange>((resolve) => {
        const stop = proxy.intercept(match, (exchange) => (stop(), resolve(exchange)));
      }),
    seen: (match: RegExp) => requests.filter(({ method, url }) => match.test(`${method} ${url}`)),
  };
}
