/** The order in which a security group's rules are changed. */
import { SQL_PORT } from './service.ts';

/** EC2's default quota of inbound rules in a group. */
const MAX_RULES = 60;

export interface IngressRule {
  /** "tcp 4000-4000 from 10.0.0.0/8". Equal rules have equal text. */
  text: string;
}

export interface RuleChange<R> {
  verb: 'allow' | 'revoke';
  rule: R;
}

/** The addresses from which a rule lets SQL clients in, as an interval. */
function clientsOf({ text }: IngressRule): [number, number] | undefined {
  const [, address, bits] =
    new RegExp(`^tcp ${SQL_PORT}-${SQL_PORT} from ([\\d.]+)/(\\d+)$`).exec(text) ?? [];
  if (!address) return undefined;
  const first = address.split('.').reduce((sum, part) => sum * 256 + Number(part), 0);
  return [first, first + 2 ** (32 - Number(bits))];
}

function overlap(a: IngressRule, b: IngressRule): boolean {
  const [x, y] = [clientsOf(a), clientsOf(b)];
  return x !== undefined && y !== undefined && x[0] < y[1] && y[0] < x[1];
}

function without<R extends IngressRule>(rules: R[], others: R[]): R[] {
  return rules.filter((rule) => !others.some(({ text }) => text === rule.text));
}

/**
 * Revokes an unwanted rule as early as possible, to make room. New ranges that overlap it are allowed first, so a
 * client whose range was only rewritten is not shut out. In a full group, the revocation has to come first.
 */
export function ruleChanges<R extends IngressRule>(live: R[], wanted: R[]): RuleChange<R>[] {
  const missing = new Set(without(wanted, live));
  const stale = without(live, wanted).map((rule) => ({
    rule,
    heirs: [...missing].filter((each) => overlap(rule, each)),
  }));
  const awaited = ({ heirs }: { heirs: R[] }): R[] => heirs.filter((each) => missing.has(each));
  const changes: RuleChange<R>[] = [];
  let count = live.length;
  const allow = (rule: R): void => {
    changes.push({ verb: 'allow', rule });
    missing.delete(rule);
    count++;
  };
  for (;;) {
    const next = stale.sort((a, b) => awaited(a).length - awaited(b).length).shift();
    if (!next) break;
    for (const heir of awaited(next)) if (count < MAX_RULES) allow(heir);
    changes.push({ verb: 'revoke', rule: next.rule });
    count--;
    for (const heir of awaited(next)) if (count < MAX_RULES) allow(heir);
  }
  for (const rule of missing) allow(rule);
  return changes;
}
