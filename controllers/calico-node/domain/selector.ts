/** Calico's label selectors. */
import { labelOf, MAX_DEPTH, TOO_DEEP, type Labels } from 'pawl';

type Selector = (labels: Labels) => boolean;

const MAX_LENGTH = 2048;
const KEY = /[\w./-]+/y;
const STRING = /'[^']*'|"[^"]*"/y;

const COMPARISONS: [RegExp, (value: string | undefined, operand: string) => boolean][] = [
  [/==/y, (value, operand) => value === operand],
  [/!=/y, (value, operand) => value !== operand],
  [/contains\b/y, (value, operand) => value?.includes(operand) ?? false],
  [/starts\s*with\b/y, (value, operand) => value?.startsWith(operand) ?? false],
  [/ends\s*with\b/y, (value, operand) => value?.endsWith(operand) ?? false],
];

class Parser {
  #at = 0;
  #depth = 0;

  constructor(private readonly text: string) {}

  whole(): Selector {
    if (this.#accept(/$/y) !== undefined) return () => true;
    const selector = this.#any();
    this.#expect(/$/y, '&&, || or the end');
    return selector;
  }

  #any(): Selector {
    const terms = this.#separated(/\|\|/y, () => this.#all());
    return (labels) => terms.some((term) => term(labels));
  }

  #all(): Selector {
    const terms = this.#separated(/&&/y, () => this.#term());
    return (labels) => terms.every((term) => term(labels));
  }

  #term(): Selector {
    if (++this.#depth > MAX_DEPTH) throw new Error(`it is ${TOO_DEEP}`);
    const term = this.#bareTerm();
    this.#depth--;
    return term;
  }

  #bareTerm(): Selector {
    if (this.#accept(/!/y)) {
      const negated = this.#term();
      return (labels) => !negated(labels);
    }
    if (this.#accept(/\(/y)) return this.#closed(this.#any());
    if (this.#accept(/(all|global)\(/y)) return this.#closed(() => true);
    const has = this.#accept(/has\(/y);
    const key = this.#expect(KEY, 'a label');
    if (has) return this.#closed((labels) => Object.hasOwn(labels, key));

    const comparison = COMPARISONS.find(([operator]) => this.#accept(operator))?.[1];
    if (comparison) {
      const operand = this.#string();
      return (labels) => comparison(labelOf(labels, key), operand);
    }
    const wanted = this.#expect(/(not\s*)?in\b/y, 'an operator') === 'in';
    const set = this.#set();
    return (labels) => set.has(labelOf(labels, key)) === wanted;
  }

  #set(): Set<string | undefined> {
    const set = new Set<string | undefined>();
    this.#expect(/\{/y, '{');
    while (!this.#accept(/\}/y)) {
      set.add(this.#string());
      this.#expect(/,|(?=\})/y, 'a comma or }');
    }
    return set;
  }

  #string(): string {
    return this.#expect(STRING, 'a quoted value').slice(1, -1);
  }

  #closed(selector: Selector): Selector {
    this.#expect(/\)/y, ')');
    return selector;
  }

  #separated(separator: RegExp, item: () => Selector): Selector[] {
    const items = [item()];
    while (this.#accept(separator)) items.push(item());
    return items;
  }

  #accept(token: RegExp): string | undefined {
    while (/\s/.test(this.text.charAt(this.#at))) this.#at++;
    token.lastIndex = this.#at;
    const found = token.exec(this.text)?.[0];
    this.#at += found?.length ?? 0;
    return found;
  }

  #expect(token: RegExp, what: string): string {
    const found = this.#accept(token);
    if (found === undefined) throw new Error(`expected ${what} at character ${this.#at + 1}`);
    return found;
  }
}

/** Throws an error that says what was expected, and where. */
export function parseSelector(text: string): Selector {
  if (text.length > MAX_LENGTH) throw new Error(`it is longer than ${MAX_LENGTH} characters`);
  return new Parser(text).whole();
}
