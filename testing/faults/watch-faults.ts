/** Faults between the watcher and the API server. */
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { eventually } from '../../sandbox/eventually.ts';
import { faultOf } from './disturbance.ts';
import { isWatch, watchKey } from './traffic.ts';

const RETRY_AFTER_S = 2;
const EXPIRED = { type: 'ERROR', object: { kind: 'Status', code: 410, message: 'too old resource version' } };

const stall = faultOf({
  name: 'silent stall',
  begin({ traffic }) {
    for (const watch of traffic.watches) watch.spoil = () => undefined;
  },
});

const cutMidLine = faultOf({
  name: 'cut mid-line',
  begin({ traffic }) {
    for (const watch of traffic.watches) {
      const { response } = watch.exchange;
      watch.spoil = (chunk) => {
        watch.spoil = () => undefined;
        response.write(chunk.subarray(0, Math.min(chunk.length / 2, 60)), () => response.destroy());
      };
    }
  },
});

/** No event of the acts arrives: the watcher has to find what changed by listing. */
const expiry = faultOf({
  name: '410',
  begin({ traffic }) {
    for (const watch of traffic.watches) watch.spoil = () => undefined;
    traffic.gate = (exchange) => isWatch(exchange) && exchange.response.destroy();
  },
  end({ traffic }) {
    const told = new Set();
    traffic.gate = (exchange) => {
      if (!isWatch(exchange) || told.has(watchKey(exchange))) return false;
      told.add(watchKey(exchange));
      // As the API server does, it ends the reply apart from the event.
      exchange.response.write(`${JSON.stringify(EXPIRED)}\n`, () => exchange.response.end());
      return true;
    };
    traffic.cutWatches();
  },
});

let gaps: number[];

const throttling = faultOf({
  name: '429 with Retry-After',
  begin({ traffic }) {
    const refusedAt = new Map<string | false, number>();
    gaps = [];
    traffic.gate = (exchange) => {
      const key = isWatch(exchange) && [exchange.headers['user-agent'], watchKey(exchange)].join();
      const last = refusedAt.get(key);
      if (key && last) gaps.push(performance.now() - last);
      refusedAt.set(key, performance.now());
      return exchange.refuse(429, 'too many requests', { 'retry-after': String(RETRY_AFTER_S) });
    };
    traffic.cutWatches();
  },
  async end({ traffic }) {
    // A watch that was cut resumes only after a list has shown that etcd was not restored.
    const refuse = traffic.gate;
    traffic.gate = (exchange) => isWatch(exchange) && refuse?.(exchange);
    await eventually(() => assert.ok(gaps.length > 0, 'no watch was tried again'));
    traffic.gate = undefined;
    // A timer may fire a millisecond early, and a busy machine only makes a gap longer.
    assert.ok(Math.min(...gaps) > RETRY_AFTER_S * 1000 - 50, 'a watch did not wait for Retry-After');
  },
});

const restart = faultOf({ name: 'API server restart', begin: ({ rig }) => rig.outages.restartApiServer() });

/** Harsher than Kubernetes, which lets the old token work for a while. */
const rotation = faultOf({
  name: 'token rotation',
  async begin(site) {
    await site.rotateToken(randomUUID());
    site.traffic.cutWatches();
  },
});

export const watchFaults = [stall, cutMidLine, expiry, throttling, restart, rotation];
