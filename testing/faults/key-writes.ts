/** What the slow faults share: each strikes a copy in the middle of one act, at one of the scenario's key writes. */
import type { WholeAct } from './copy.ts';
import { NEVER_REACHED, type Case, type Meet } from './fault.ts';
import type { Exchange, Handler } from './proxies.ts';
import type { End, Run } from './run.ts';
import type { KeyWrite } from './scenario.ts';
import { unnumbered } from './traffic.ts';

interface Held {
  held: Exchange[];
  pass: () => Promise<unknown>;
  refuse: () => Promise<unknown>;
}

export class Strike {
  constructor(
    readonly run: Run,
    readonly act: WholeAct,
    readonly meet: Meet,
    private readonly write: RegExp,
  ) {}

  /** The end state that follows the act. */
  get end(): End {
    return this.act === this.run.copy.removal ? 'removed' : 'settled';
  }

  readonly isKey = (name: string): boolean => this.write.test(unnumbered(name));

  /** Does the act, and waits until `reached`. Fails if Pawl finishes the act first. */
  async actUntil(reached: () => boolean): Promise<void> {
    await this.act.do();
    await this.run.until(`come to ${this.write.source}`, () => reached() || this.act.done());
    if (!reached()) throw new Error(NEVER_REACHED);
  }

  /** Does the act, and waits until Pawl sends the key write. That write and its repeats stay in the proxy. */
  async holdKeyWrite(): Promise<Held> {
    const held: Exchange[] = [];
    this.run.onWrite = (name, exchange) => (this.isKey(name) ? held.push(exchange) : exchange.pass());
    await this.actUntil(() => held.length > 0);
    const release = (how: Handler): Promise<unknown> => {
      this.run.onWrite = undefined;
      return Promise.all(held.filter(({ response }) => !response.destroyed).map(how));
    };
    return {
      held,
      pass: () => release((exchange) => exchange.pass()),
      refuse: () => release((exchange) => exchange.refuse(500, 'the write was lost')),
    };
  }
}

/** A copy's whole life, in which `script` stands in for the act that has the key write. */
export function atKeyWrite({ act, write }: KeyWrite, script: (strike: Strike) => Promise<void>): Case {
  return {
    label: `at ${write.source.replace(/^\^|\\|\$$/g, '')} in "${act}"`,
    async run(run, meet) {
      const struck = [...run.copy.acts, run.copy.removal].find(({ name }) => name === act);
      if (!struck) throw new Error(`keyWrites names the act "${act}", which the copy does not have`);
      run.onAct = (each) => (each === struck ? script(new Strike(run, each, meet, write)) : each.do());
      await run.live();
    },
  };
}
