// What is tried on each datastore.
import { churnTests } from './churn.ts';
import { comparisonTests } from './comparison.ts';
import { raceTests } from './races.ts';

export function datastoreTests(site) {
  describe('the plugin and Pawl’s processes', () => churnTests(site));
  describe('the plugin in the middle of a pass', () => raceTests(site));
  describe('beside kube-controllers', () => comparisonTests(site));
}
