// The CPU time of processes, from Linux's /proc.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

const TICKS_PER_SECOND = 100;
const RESTING_CORES = 0.2;

const stat = (pid) => readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ').map(Number);

export const cpuSeconds = (...pids) =>
  pids.map(stat).reduce((sum, fields) => sum + fields[11] + fields[12], 0) / TICKS_PER_SECOND;

export const childrenCpuSeconds = () => (stat('self')[13] + stat('self')[14]) / TICKS_PER_SECOND;

/** Waits until the programs have finished their earlier work, so that it does not count in a measurement. */
export async function rested(daemons) {
  const spent = () => cpuSeconds(...daemons.map(({ pid }) => pid));
  for (;;) {
    const before = spent();
    await sleep(1_000);
    if (spent() - before < RESTING_CORES) return;
  }
}
