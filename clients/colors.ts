import { isatty } from 'node:tty';
import picocolors from 'picocolors';

/** Colours only on a terminal. picocolors' own default also colours pipes wherever `CI` is set. */
export const colors = picocolors.createColors(
  isatty(1) && !process.env.NO_COLOR && process.env.TERM !== 'dumb',
);
