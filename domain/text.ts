const MAX_LINE = 600;

/** One bounded line with no control characters, so that outside text cannot drive a terminal or forge a log. */
export function oneLine(text: string): string {
  const line = text.replace(/[\p{Cc}\p{Bidi_Control}\s]+/gu, ' ').trim();
  return line.length > MAX_LINE ? `${line.slice(0, MAX_LINE - 1)}…` : line;
}

/** The text with its first letter in upper case. */
export function capital(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** "1 pod", "4 pods". */
export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? '' : 's'}`;
}

/** "a, b, c and 7 more": bounded, however large the cluster is. */
export function some(names: string[], total = names.length): string {
  const shown = names.slice(0, 4);
  return total > shown.length ? `${shown.join(', ')} and ${total - shown.length} more` : shown.join(', ');
}

/** Escapes text for Temporal UI, which renders summaries and details as Markdown. */
export function toMarkdown(text: string): string {
  return text.replace(/[\\`*_[\]<>&~|]|:(?=\/\/)|(?<=www)\./g, '\\$&');
}

export function fromMarkdown(markdown: string): string {
  return markdown.replace(/\\(.)/g, '$1');
}

/** A time in milliseconds, as ISO text. */
export function iso(time: number): string {
  return new Date(time).toISOString();
}

/** An ISO time without its milliseconds. */
export function toSecond(time: string): string {
  return time.replace(/\.\d+Z$/, 'Z');
}

/** A time in milliseconds, as ISO text to the second. */
export function timeText(time: number): string {
  return toSecond(iso(time));
}

/** "45s", "1h30m": the two largest units, rounded down. */
export function spanText(millis: number): string {
  const seconds = Math.max(0, Math.floor(millis / 1000));
  const amounts = { d: seconds / 86_400, h: (seconds / 3600) % 24, m: (seconds / 60) % 60, s: seconds % 60 };
  const parts = Object.entries(amounts).map(([unit, amount]) =>
    amount >= 1 ? `${Math.floor(amount)}${unit}` : '',
  );
  const largest = parts.findIndex(Boolean);
  return largest < 0 ? '0s' : parts.slice(largest, largest + 2).join('');
}
