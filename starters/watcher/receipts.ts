import { eachOf } from '../../clients/async.ts';
import { follows, withReceipt, type Receipt, type Verdict } from '../../domain/receipts.ts';

/** Notices a Temporal that has lost events which it had acknowledged, as one restored from a backup has. */
export class Receipts {
  #kept: Receipt[] = [];

  constructor(private readonly find: (receipt: Receipt) => Promise<Verdict>) {}

  add(receipt: Receipt): void {
    this.#kept = withReceipt(this.#kept, receipt);
  }

  /** Reports each loss only once, so the caller must then repair all that it may have touched. */
  async check(): Promise<Verdict> {
    const checked = this.#kept;
    const verdicts = await eachOf(checked, this.find, 4);
    if (verdicts.includes('lost')) {
      this.#kept = [];
      return 'lost';
    }
    // Keep the newest receipts until later ones are found, since a restore can come at any time.
    const found = checked.filter((_, index) => verdicts[index] === 'found');
    this.#kept = this.#kept.filter(
      (each) => !found.includes(each) || !found.some((later) => follows(later, each)),
    );
    return verdicts.includes('unknown') ? 'unknown' : 'found';
  }
}
