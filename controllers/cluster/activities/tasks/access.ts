/** Connects to the data plane, checks for TiDB Operator, and records the place before anything is made there. */
import { apiGroup, Crds } from 'pawl';
import { annotationOf, wantsAttributesClass } from '../../domain/features.ts';
import { failure, READY, waitFor } from '../../domain/graph.ts';
import { unrecorded } from '../../domain/place.ts';
import { Clusters } from '../../domain/resource.ts';
import { storesField } from '../../domain/operator.ts';
import type { Survey } from '../survey.ts';
import { defineTask, write } from '../task.ts';
import { servedAttributesClasses } from './storage.ts';

/** This flag's default depends on the data plane, so it is stored here, before any task that would use it. */
async function shouldEnableAttributes(survey: Survey): Promise<boolean> {
  const { cluster, planeSpec, revision, operator, means } = survey;
  if (!wantsAttributesClass(cluster, planeSpec.provider, revision.diskType, means.settings.tidbGates))
    return false;
  if (!(await servedAttributesClasses(survey))) return false;
  const { type, path } = operator.attributesField;
  const crd = await survey.plane.get(Crds, { name: `${type.plural}.${apiGroup(type)}` });
  return crd !== undefined && storesField(crd, type, path);
}

export const access = defineTask({
  async observe(survey) {
    const served = await survey.connect();
    return { served, enableAttributes: served && (await shouldEnableAttributes(survey)) };
  },

  ensure({ served, enableAttributes }, { cluster, place, means }) {
    const { metadata } = cluster;
    const annotations = {
      ...(served && unrecorded(cluster, place)),
      ...(enableAttributes && { [annotationOf('volume-attributes-class')]: 'true' }),
    };
    const added = Object.keys(annotations).join(', ');
    const patch = { metadata: { resourceVersion: metadata.resourceVersion, annotations } };
    const store = write(`add ${added} to the Cluster`, () => means.control.patch(Clusters, metadata, patch));
    return added ? [store] : [];
  },

  ready({ served }, { planeIsGone, planeSpec, operator }) {
    if (planeIsGone && planeSpec.provider !== 'kubernetes') {
      const message = `${planeSpec.provider.toUpperCase()} has no cluster ${planeSpec.name} in ${planeSpec.region}`;
      return failure('DataPlaneMissing', message, false);
    }
    return served
      ? READY
      : waitFor('OperatorMissing', `the data plane does not serve the API of ${operator.name}`);
  },
});
