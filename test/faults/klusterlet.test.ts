import { chartProxy } from '../support/chart.ts';
import { Edge, SINGLETON } from '../support/klusterlet.ts';
import { WITHOUT } from './harness/patches.ts';
import { faultTests } from './harness/suite.ts';
import { edgeNamed, lifeOf, prepareInstallation } from './klusterlet/life.ts';

faultTests({
  lanes: 12,
  strikes: 6,
  keyWrites: [
    { act: 'change the mode', write: /^PATCH deployments\/\*-agent$/ },
    { act: 'change the mode', write: /^DELETE deployments\/\*-work-agent$/ },
    { act: 'delete', write: /^DELETE deployments\/\*-agent$/ },
    { act: 'delete', write: /^DELETE namespaces\// },
  ],
  async prepare() {
    const installation = await prepareInstallation();
    return {
      installation,
      api: await chartProxy('klusterlet'),
      // This Klusterlet stays and owns the add-on namespace, so the copies under test do not take turns to own it.
      started: () => new Edge(installation).install(),
      copy(id) {
        const edge = edgeNamed(installation, id);
        return lifeOf(edge, () => edge.create(), SINGLETON);
      },
    };
  },
  guards: [
    {
      name: 'the uid precondition of a deletion',
      patches: WITHOUT.deletionUid,
      fault: 'late write',
      at: /: DELETE deployments\/\*-agent$/,
      caught: /the last agent/,
    },
  ],
});
