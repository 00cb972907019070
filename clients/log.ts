import { pino, type Logger } from 'pino';
import pretty from 'pino-pretty';
import { concealed } from '../domain/errors.ts';

export type { Logger };

/** Masks secrets only inside a line's strings. Masking a secret made of digits elsewhere could break the JSON. */
const masked = (json: string): string => JSON.stringify(concealed(JSON.parse(json) as string));
export const hooks = { streamWrite: (line: string) => line.replace(/"[^"\\]*(?:\\.[^"\\]*)*"/g, masked) };

/** JSON lines on standard output, or readable lines when that is a terminal. */
export function createLogger(level: string): Logger {
  const options = { level, base: undefined, hooks };
  if (process.stdout.isTTY)
    return pino(options, pretty({ sync: true, singleLine: true, translateTime: 'SYS:HH:MM:ss' }));
  const formatters = { level: (label: string) => ({ level: label }) };
  return pino({ ...options, timestamp: pino.stdTimeFunctions.isoTime, formatters });
}
