import { eachOf } from '../../clients/async.ts';
import type { Temporal } from '../../clients/temporal/connection.ts';
import { findSignal } from '../../clients/temporal/workflows.ts';
import { follows, withReceipt, type Receipt } from '../../domain/receipts.ts';

/** Notices a Temporal that has lost signals which it had acknowledged, as one restored from a backup has. */
export class Receipts {
  #kept: Receipt[] = [];

  constructor(private readonly temporal: Temporal) {}

  add(receipt: Receipt): void {
    this.#kept = withReceipt(this.#kept, receipt);
  }

  /** Reports each loss only once, so the caller must then signal every resource. */
  async check(): Promise<'found' | 'lost' | 'unknown'> {
    const checked = this.#kept;
    const verdicts = await eachOf(checked, (receipt) => findSignal(this.temporal, receipt), 4);
    if (verdicts.includes('lost')) {
      this.#kept = [];
      return 'lost';
    }
    // The newest stay for as long as no signal follows them, since a restore can come at any time.
    const found = checked.filter((_, index) => verdicts[index] === 'found');
    this.#kept = this.#kept.filter(
      (each) => !found.includes(each) || !found.some((later) => follows(later, each)),
    );
    return verdicts.includes('unknown') ? 'unknown' : 'found';
  }
}
