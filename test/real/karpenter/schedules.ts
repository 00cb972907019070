// Seeded random budgets with schedules. Karpenter and Pawl parse cron with different libraries.
import fc from 'fast-check';

const DAYS = ['sun', 'mon', 'tue', 'wed', 'thu', 'fri', 'sat'];

function field(min, max, spell = String) {
  const value = fc.integer({ min, max });
  const step = fc.integer({ min: 1, max: 5 });
  const range = fc.tuple(value, value).map((ends) =>
    ends
      .sort((a, b) => a - b)
      .map((end) => spell(end))
      .join('-'),
  );
  const item = fc.oneof(
    value.map((each) => spell(each)),
    range,
    fc.tuple(fc.oneof(fc.constant('*'), value, range), step).map((parts) => parts.join('/')),
  );
  const list = fc.array(item, { minLength: 1, maxLength: 2 }).map((items) => items.join());
  return fc.oneof(fc.constantFrom('*', '*', '?'), list);
}

const weekday = fc.oneof(
  field(0, 6),
  field(0, 6, (day) => DAYS[day]),
);
const cron = fc
  .tuple(field(0, 59), field(0, 23), field(1, 31), fc.oneof(fc.constant('*'), field(1, 12)), weekday)
  .map((fields) => fields.join(' '));

export const randomBudgets = (seed: number, numRuns: number) =>
  fc.sample(
    fc.record({
      nodes: fc.integer({ min: 0, max: 9 }).map(String),
      schedule: fc.oneof(
        { weight: 9, arbitrary: cron },
        fc.constantFrom('@hourly', '@daily', '@weekly', '@monthly'),
      ),
      duration: fc.constantFrom('1m', '20m', '1h30m', '8h', '50h'),
    }),
    { seed, numRuns, unbiased: true },
  );
