// Draws docs/images/originals.svg from the first table of docs/performance.md.
import { readFileSync, writeFileSync } from 'node:fs';

const DOCS = new URL('../docs/', import.meta.url);
const SERIES = [
  ['Pawl', '#0969da'],
  ['Original', '#6e7781'],
  ['Original, limits lifted', '#afb8c1'],
];
const [WIDTH, LEFT, BAR_WIDTH, LINE] = [720, 170, 440, 18];

const millis = (text) => parseFloat(text.replace('Over ', '')) * (text.endsWith(' ms') ? 1 : 1000);
const text = (x, y, content, more = '') => `<text x="${x}" y="${y}"${more}>${content}</text>`;

const [table] = /^(\|.*\n)+/m.exec(readFileSync(new URL('performance.md', DOCS), 'utf8'));
const rows = table
  .trim()
  .split('\n')
  .slice(2)
  .map((line) =>
    line
      .split('|')
      .slice(1)
      .map((cell) => cell.trim()),
  );

const parts = [text(16, 24, 'Time taken: shorter is better. Each group has its own scale.')];
let y = 34;
for (const [work, ...cells] of rows) {
  const bars = SERIES.map((series, index) => [...series, cells[index]]).filter(
    ([, , time]) => millis(time) > 0,
  );
  const longest = Math.max(...bars.map(([, , time]) => millis(time)));
  parts.push(text(16, (y += LINE + 8), work, ' font-weight="bold"'));
  for (const [name, colour, time] of bars) {
    const width = Math.ceil((BAR_WIDTH * millis(time)) / longest);
    y += LINE;
    parts.push(
      text(LEFT - 8, y, name, ' text-anchor="end"'),
      `<rect x="${LEFT}" y="${y - 11}" width="${width}" height="13" fill="${colour}"/>`,
      text(LEFT + width + 6, y, time),
    );
  }
}
const size = `width="${WIDTH}" height="${y + 16}"`;
writeFileSync(
  new URL('images/originals.svg', DOCS),
  [
    `<svg xmlns="http://www.w3.org/2000/svg" ${size} font-family="sans-serif" font-size="13" fill="#1f2328">`,
    `<rect ${size} fill="white"/>`,
    ...parts,
    '</svg>\n',
  ].join('\n'),
);
