// The agents’ CRDs and the add-ons’ namespaces, which every Klusterlet reads. These tests run one at a time.
import { crdName, standInCrd } from '../../../domain/crd.ts';
import { AppliedWorks, ClusterClaims } from '../../../controllers/klusterlet/domain/agent-crds.ts';
import {
  ADDON_NAMESPACE_LABEL,
} from '../../../controllers/klusterlet/domain/resource.ts';
import { Crds, Namespaces, Secrets } from '../../../domain/kubernetes.ts';
import { eventually } from '../../support/eventually.ts';
import { createNamespace, kube, unique } from '../../support/stack.ts';
import { ADDONS, credentials, edge, HUB, refuse, SINGLETON, source } from './site.ts';

async function joined() {
  const k = await edge().install(SINGLETON);
  await k.putSecret(HUB, credentials('agent'));
  await k.has({ Ready: 'True Connected' });
  return k;
}

describe('first in the cluster', () => {
  test('Pawl’s own schemaless CRD gets a schema, another’s stays, and unreadable objects are named', async () => {
    // `apply` writes as Pawl, and `create` as somebody else.
    await kube.apply(Crds, standInCrd(ClusterClaims));
    const theirs = await kube.create(Crds, standInCrd(AppliedWorks, { status: true }));
    const claim = (name, value) => kube.create(ClusterClaims, { metadata: { name }, spec: { value } });
    const stored = await eventually(() => claim('racks', 3));

    const k = await edge().install(SINGLETON);
    await eventually(() =>
      expect(
        claim(unique('c'), 3).then(({ metadata }) => kube.delete(ClusterClaims, metadata)),
      ).rejects.toThrow(/spec.value.*must be of type string/),
    );
    expect((await kube.get(Crds, { name: crdName(AppliedWorks) })).spec).toEqual(theirs.spec);
    await k.putSecret(HUB, credentials('agent'));
    expect((await k.has({ Ready: 'False UnreadableObjects' })).Ready.message).toMatch(
      /ClusterClaim racks.*spec.value/,
    );
    await kube.patch(ClusterClaims, stored.metadata, { spec: { value: '3' } });
    await k.has({ Ready: 'True Connected' });

    await kube.delete(Crds, theirs.metadata);
    await eventually(async () =>
      expect((await kube.get(Crds, theirs.metadata)).metadata.uid).not.toBe(theirs.metadata.uid),
    );
    const spec = { hubHash: 'h', manifestWorkName: 'w', agentID: 'a' };
    const work = await eventually(() => kube.create(AppliedWorks, { metadata: { name: 'h-w' }, spec }));
    const status = {
      evictionStartTime: '2026-01-02T03:04:05Z',
      appliedResources: [{ group: '', version: 'v1', resource: 'pods', namespace: 'n', name: 'p', uid: 'u' }],
    };
    expect(await kube.patchStatus(AppliedWorks, work, status)).toMatchObject({ spec, status });
    await expect(kube.patch(AppliedWorks, work.metadata, { spec: { agentID: 1 } })).rejects.toThrow(
      /agentID/,
    );
    await kube.delete(AppliedWorks, work.metadata);
    await k.remove();
  });

  test('the pull secret reaches each add-on’s namespace, though one refuses it', async () => {
    const [early, late, refusing, other] = await Promise.all([1, 2, 3, 4].map(() => createNamespace()));
    const label = (name, value) =>
      kube.patch(Namespaces, { name }, { metadata: { labels: { [ADDON_NAMESPACE_LABEL]: value } } });
    const copies = (expected) =>
      eventually(async () => {
        const found = [early, late, refusing, other].map((namespace) =>
          kube.get(Secrets, { ...source, namespace }),
        );
        expect((await Promise.all(found)).map((copy) => copy && atob(copy.data.auth))).toEqual(expected);
      });
    await Promise.all([label(early, 'true'), label(other, 'false')]);
    await kube.apply(Secrets, { metadata: { ...source, namespace: early }, stringData: { stale: 'x' } });
    const original = await kube.create(Secrets, { metadata: source, stringData: { auth: '1' } });
    const k = await joined();
    await copies(['1', undefined, undefined, undefined]);

    const allow = refuse(`^PATCH .*/${refusing}/secrets/`);
    await Promise.all([label(late, 'true'), label(refusing, 'true')]);
    await kube.patch(Secrets, source, { stringData: { auth: '2' } });
    await copies(['2', '2', undefined, undefined]);
    const { Ready } = await k.has({
      Applied: 'True KlusterletApplied',
      Ready: 'False AddonPullSecretFailed',
    });
    expect(Ready.message).toMatch(new RegExp(`${refusing}.*denied by policy`));
    allow();
    await copies(['2', '2', '2', undefined]);

    await k.remove();
    await copies([undefined, undefined, undefined, undefined]);
    await kube.delete(Secrets, original.metadata);
    await Promise.all([early, late, refusing].map((name) => label(name, null)));
    await eventually(async () => expect(await kube.get(Namespaces, { name: ADDONS })).toBeUndefined());
  });
});
