// How the number of passes a second grows with the number of workers, when each step waits for a slow API.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { fileURLToPath } from 'node:url';
import { ConfigMaps } from '../dist/domain/kubernetes.js';
import { inParallel, range, timed, until } from './support/rig.js';

const RESOURCES = 240;
const ANSWER_MS = 2_000;
/** Lower than the default, or one worker would keep two cores busy by itself. */
const CONCURRENCY = 10;

export const workers = {
  controller: 'slow',
  bare: true,
  async run(rig) {
    const answered = new Set();
    const api = createServer(({ url }, response) =>
      setTimeout(() => (answered.add(url), response.end()), ANSWER_MS),
    );
    await once(api.listen(0, '127.0.0.1'), 'listening');
    Object.assign(rig.env, {
      SLOW_API: `http://127.0.0.1:${api.address().port}`,
      PAWL_LOAD: fileURLToPath(new URL('support/slow-controller.js', import.meta.url)),
      PAWL_SELECTOR: 'slow',
      PAWL_CONCURRENCY: String(CONCURRENCY),
    });
    await rig.start('watcher');
    const rows = [];
    let running = 0;
    for (const count of [1, 2, 4]) {
      for (; running < count; running++) await rig.start('worker');
      await rig.rested();
      answered.clear();
      const ms = await timed(async () => {
        await inParallel(range(RESOURCES), (index) =>
          rig.kube.create(ConfigMaps, {
            metadata: { namespace: 'default', name: `of-${count}-${index}`, labels: { slow: '' } },
          }),
        );
        await until(() => answered.size === RESOURCES);
      });
      const note = `${((1000 * RESOURCES) / ms).toFixed(1)} passes a second`;
      rows.push({
        name: `${RESOURCES} slow steps, workers: ${count}`,
        ms,
        floorMs: rows[0]?.ms / count || undefined,
        note,
      });
    }
    api.close();
    return rows;
  },
};
