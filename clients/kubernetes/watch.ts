/** One watch request, read line by line. */
import { pipeline, type Transform } from 'node:stream';
import split from 'split2';
import type { KubeObject } from '../../domain/kubernetes.ts';
import { cutDeepJson } from '../../domain/nesting.ts';
import { withDeadline } from '../async.ts';
import { parseShallowJson } from '../json.ts';
import { KubeError, type Transport } from './transport.ts';

const MAX_LINE_MIB = 16;

export interface WatchOptions {
  resourceVersion: string;
  /** The server ends the watch after this long. A watch that stays open much longer counts as stalled. */
  timeoutMs: number;
  onOpen: () => void;
}

export type WatchEventType = 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
type Line =
  { type: WatchEventType; object: KubeObject } | { type: 'ERROR'; object: { code: number; message: string } };

export function watch(
  transport: Transport,
  { path, lossless, signal: parent }: { path: string; lossless?: boolean; signal?: AbortSignal },
  { timeoutMs, onOpen, ...rest }: WatchOptions,
  visit: (event: WatchEventType, object: KubeObject) => void,
): Promise<void> {
  const timeoutSeconds = Math.ceil(timeoutMs / 1000);
  const query = { ...rest, watch: true, allowWatchBookmarks: true, timeoutSeconds };
  return withDeadline(parent, timeoutSeconds * 1250 + 1000, async (signal) => {
    const response = await transport.open({ method: 'GET', path, query, signal });
    onOpen();
    const splitter = split('\n', { maxLength: MAX_LINE_MIB * 2 ** 20 }) as Transform & { overflow: boolean };
    try {
      // The loop is not a stage of the pipeline, which could replace the loop's error, such as a 410, with an AbortError.
      for await (const line of pipeline(response, splitter, () => undefined) as AsyncIterable<string>) {
        const event = parseShallowJson(cutDeepJson(line), lossless) as Line | undefined;
        if (!event) throw new Error('the watch sent a line that is not JSON');
        if (event.type === 'ERROR') throw new KubeError(event.object.code, event.object.message);
        visit(event.type, event.object);
      }
    } catch (error) {
      if (splitter.overflow)
        throw new Error(`the watch sent a line larger than ${MAX_LINE_MIB} MiB`, { cause: error });
      throw signal.aborted ? signal.reason : error;
    }
  });
}
