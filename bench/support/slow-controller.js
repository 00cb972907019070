// A user's controller whose one step waits for the API at SLOW_API.
import { ConfigMaps, defineController, defineReconciler } from 'pawl';

async function reconcile({ resource, signal, conclude }) {
  await (await fetch(`${process.env.SLOW_API}/${resource.metadata.name}`, { signal })).text();
  return conclude({ state: 'Settled', cause: 'Answered', reason: 'The API has answered' });
}

export default defineController({
  name: 'slow',
  reconcilers: [defineReconciler({ resource: ConfigMaps, readOnly: true, reconcile })],
});
