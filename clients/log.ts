import { pino, type Logger } from 'pino';
import pretty from 'pino-pretty';
import { concealed } from '../domain/errors.ts';

export type { Logger };

/** Only inside a line's strings, or a secret made of digits could break its JSON. */
const hooks = { streamWrite: (line: string) => line.replace(/"[^"\\]*(?:\\.[^"\\]*)*"/g, concealed) };

/** JSON lines on standard output, or readable lines when that is a terminal. */
export function createLogger(level: string): Logger {
  if (process.stdout.isTTY) {
    return pino(
      { level, base: undefined, hooks },
      pretty({ sync: true, singleLine: true, translateTime: 'SYS:HH:MM:ss' }),
    );
  }
  return pino({
    level,
    base: undefined,
    hooks,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (label) => ({ level: label }) },
  });
}
