/**
 * Takes the volumes that a deleted Cluster retained. PD's data holds its members' addresses, so the database must run in
 * the same namespace again. Only one Cluster can create that namespace, which is what keeps two from taking the volumes.
 */
import { allOf, isDeleting, Namespaces, objectName, Volumes } from 'pawl';
import type { Desired, KubeObject, Volume } from 'pawl';
import { Keys } from '../../clients/kms.ts';
import { STORED } from '../../domain/claims.ts';
import { owned } from '../../domain/compare.ts';
import { annotationOf } from '../../domain/features.ts';
import { failure, READY, waitFor, type Verdict } from '../../domain/graph.ts';
import { aliasOf } from '../../domain/keys.ts';
import { GROUPS, INSTANCES } from '../../domain/kinds.ts';
import { ID, isOurs, keyNamesOf, OWNER, tagsOf } from '../../domain/names.ts';
import { Refusal } from '../../domain/refusal.ts';
import { claimFor, classOf, heirloomsOf, passwordSecretOf, type Heirloom } from '../../domain/reuse.ts';
import { isRetained, keySource, RETAINED, TAKEN_BY } from '../../domain/storage.ts';
import { readSource } from '../copies.ts';
import { creating, onPlane } from '../objects.ts';
import type { Survey } from '../survey.ts';
import { later, write, type Task, type Write } from '../task.ts';
import { takenVolumes, volumesInNamespace } from '../volumes.ts';

function patching({ plane }: Survey, verb: string, { metadata }: Volume, own: object, spec?: object): Write {
  const patch = { metadata: { ...own, resourceVersion: metadata.resourceVersion }, spec };
  return write(`${verb} PersistentVolume ${metadata.name}`, () => plane.patch(Volumes, metadata, patch));
}

/** The volume stays retained, so deleting a Cluster that never came up destroys nothing. */
function taking(survey: Survey, heirloom: Heirloom): Write {
  const annotations = { [TAKEN_BY]: survey.names.id, [OWNER]: survey.names.owner };
  const spec = {
    storageClassName: classOf(survey, heirloom),
    claimRef: { uid: null, resourceVersion: null },
  };
  return patching(survey, 'take', heirloom.volume, { annotations }, spec);
}

/** From here on, the Cluster's own `dataRetention` decides what becomes of the volume. */
function owning(survey: Survey, volume: Volume): Write {
  const annotations = Object.fromEntries(Object.values(RETAINED).map((name) => [name, null]));
  return patching(survey, 'stop retaining', volume, { labels: { [ID]: null }, annotations });
}

function occupied({ names }: Survey, home: KubeObject): Verdict {
  if (isDeleting(home)) return waitFor('Terminating', `namespace ${names.namespace} has not gone yet`);
  const holder = tagsOf(home)[OWNER];
  const message = `spec.reuse: ${holder ? `Cluster ${holder}` : 'something else'} has namespace ${names.namespace} and its volumes`;
  return failure('VolumesTaken', message, false);
}

/** Without the flag, new volumes would not be encrypted, and the key would never be deleted. */
async function assertKeyIsTaken(survey: Survey): Promise<void> {
  if (survey.planeSpec.provider !== 'eks' || keySource(survey) === 'own') return;
  if (!(await new Keys(survey.aws).describe(aliasOf(keyNamesOf(survey.cluster))))) return;
  const fix = `create the Cluster again with ${annotationOf('at-rest-encryption')} set to "true"`;
  throw new Refusal('Invalid', `spec.reuse: the volumes have a key of their own: ${fix}`);
}

async function take(survey: Survey, home: KubeObject | undefined): Promise<Write[] | Verdict> {
  const { cluster, names, operator, plane } = survey;
  const heirlooms = heirloomsOf(survey, await volumesInNamespace(survey));
  if (!home) {
    await assertKeyIsTaken(survey);
    const name = passwordSecretOf(
      cluster,
      heirlooms.map(({ volume }) => volume),
    );
    const password = await readSource(survey, { field: 'spec.reuse', name, keys: ['password'] });
    return 'state' in password
      ? password
      : [creating(plane, owned(names, Namespaces, { name: names.namespace }))];
  }
  const exists = async ({ type, metadata }: Desired): Promise<boolean> =>
    (await plane.get(type, metadata)) !== undefined;
  const claiming = heirlooms.map(async (each) => {
    const claim = claimFor(survey, each);
    return (await exists(claim)) ? [] : [taking(survey, each), later(creating(plane, claim))];
  });
  const instances =
    operator.successors?.(
      survey,
      heirlooms.map(({ replica }) => replica),
    ) ?? [];
  const naming = instances.map(async (each) => ((await exists(each)) ? [] : [later(creating(plane, each))]));
  const writes = (await allOf([...claiming, ...naming])).flat();
  if (writes.length > 0) return writes;
  survey.learn({ reuse: 'Taken' });
  return READY;
}

/** Operator v2 starts no instance that has no owner, and itself gives one to only one instance at a time. */
async function adopting(survey: Survey): Promise<Write[]> {
  const { names, operator, plane } = survey;
  if (!operator.successors) return [];
  const objects = await survey.operatorObjects();
  const writes = STORED.map(async (component) => {
    const [type, { apiVersion, kind }] = [INSTANCES[component], GROUPS[component]];
    const uid = objects[operator.objects.findIndex(({ name }) => name === component)]?.metadata.uid;
    const ownerReferences = [{ apiVersion, kind, name: component, uid, controller: true }];
    const orphans = (uid ? await plane.list(type, { namespace: names.namespace }) : []).filter(
      (each) => isOurs(names, tagsOf(each)) && !each.metadata.ownerReferences?.length,
    );
    return orphans.map(({ metadata }) =>
      write(`give ${objectName(type, metadata)} to its group`, () =>
        plane.patch(type, metadata, { metadata: { ownerReferences } }),
      ),
    );
  });
  return (await allOf(writes)).flat();
}

export const reuse: Task = {
  applies: ({ cluster: { spec, status } }) => spec.reuse !== undefined && status?.reuse !== 'Complete',

  async check(survey) {
    const { cluster, names, plane } = survey;
    const home = await plane.get(Namespaces, { name: names.namespace });
    if (home && !isOurs(names, tagsOf(home))) return occupied(survey, home);
    const served = cluster.status?.db?.version !== undefined;
    if (!served && !(await survey.operatorObjects()).some(Boolean)) return take(survey, home);
    const writes = served
      ? (await takenVolumes(survey)).filter(isRetained).map((each) => owning(survey, each))
      : await adopting(survey);
    survey.learn({ reuse: served && writes.length === 0 ? 'Complete' : 'Taken' });
    return writes.length > 0 ? writes : { state: 'Ready', recheckAt: served ? undefined : Date.now() };
  },

  destroy: onPlane(async (survey) => {
    const { spec, status } = survey.cluster;
    const taken = spec.reuse ? await takenVolumes(survey) : [];
    // A newer version may have started on the volumes, though the database never served.
    const annotations = { [TAKEN_BY]: null, [RETAINED.version]: status?.db?.startedVersion };
    return taken.map((each) => patching(survey, 'give up', each, { annotations }));
  }),
};
