// The agents’ Deployments, and their repair.
import { execFile } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { parse } from 'yaml';
import { FINALIZER, Klusterlets } from '../../../controllers/klusterlet/domain/resource.ts';
import { ClusterRoles, Deployments } from '../../../domain/kubernetes.ts';
import { eventually } from '../../support/eventually.ts';
import { CREATED_BY, isActive } from '../../support/klusterlet.ts';
import { kube, sandbox } from '../../support/stack.ts';
import { api, credentials, edge, HUB, SINGLETON } from './site.ts';

const RELEASE = 'pawl.dev/agent-release';

describe('the agents', () => {
  test.concurrent('of another mode are deleted if a late write brings one back', async () => {
    const k = await edge().install(SINGLETON);
    await k.has({ Available: 'True KlusterletAvailable' });
    await k.workflow.idle();
    const { metadata, spec } = await k.agent('agent');
    // With no replicas, its status never changes.
    await kube.create(Deployments, {
      metadata: { ...k.key(`${k.name}-work-agent`), labels: metadata.labels },
      spec: { ...spec, replicas: 0 },
    });
    await eventually(async () => expect(await k.agent('work-agent')).toBeUndefined());
  });

  test.concurrent('of the sample resource are applied, then available', async () => {
    // Upstream's own samples, when its CRDs are at hand.
    const folder = process.env.TEST_CRD_DIR;
    const theirs = folder
      ? readdirSync(folder, { recursive: true })
          .filter((file) => file.endsWith('klusterlets.cr.yaml'))
          .sort()
      : [];
    const { spec } = parse(
      readFileSync(folder ? join(folder, theirs[0]) : 'examples/klusterlet.yaml', 'utf8'),
    );
    const k = await edge().install(spec);
    await k.has({ Available: 'True KlusterletAvailable', ValidFeatureGates: 'True FeatureGatesAllValid' });
    expect((await k.agent('agent')).spec.template.spec.containers[0].image).toBe(spec.imagePullSpec);
  });

  test.concurrent(
    'get only the gates that depart from the default, and unknown ones are reported',
    async () => {
      const featureGates = Object.entries({
        ClusterClaim: 'Disable',
        AddonManagement: 'Enable',
        Foo: 'Enable',
      }).map(([feature, mode]) => ({ feature, mode }));
      const k = await edge().install({ registrationConfiguration: { featureGates } });
      expect(
        (await k.has({ ValidFeatureGates: 'False InvalidFeatureGatesExisting' })).ValidFeatureGates.message,
      ).toContain('Foo');
      expect((await k.args('registration-agent')).slice(4)).toEqual([
        '--feature-gates=ClusterClaim=false',
        '--kube-api-qps=50',
        '--kube-api-burst=100',
      ]);
    },
  );

  test.concurrent(
    'are repaired on the watch event, whether scaled, edited or deleted, and so is their RBAC',
    async () => {
      const k = await edge().install();
      const name = k.key(`${k.name}-registration-agent`);
      const original = await k.agent('registration-agent');
      const restored = () =>
        eventually(async () => expect((await k.agent('registration-agent')).spec).toEqual(original.spec));
      await kube.patch(Deployments, name, { spec: { replicas: 5 } });
      await restored();
      await eventually(async () =>
        expect((await k.get()).status.generations[0].lastGeneration).toBe(original.metadata.generation + 2),
      );

      const containers = [...original.spec.template.spec.containers, { name: 'sidecar', image: 'x' }];
      await kube.patch(Deployments, name, {
        spec: { template: { spec: { containers, hostNetwork: true } } },
      });
      await restored();
      // Made again by hand: it has our annotations, and another image.
      await kube.patch(Klusterlets, k, { metadata: { annotations: { 'pawl.dev/suspended': 'true' } } });
      await k.workflow.reaches('Suspended');
      await kube.delete(Deployments, original.metadata);
      const forged = JSON.parse(JSON.stringify(original.spec).replace('/registration:', '/forged:'));
      const { labels, annotations } = original.metadata;
      const { metadata } = await kube.create(Deployments, {
        metadata: { ...name, labels, annotations },
        spec: forged,
      });
      const { generations } = (await k.get()).status;
      await kube.patch(
        Klusterlets,
        k,
        { status: { generations: generations.map((each) => ({ ...each, lastGeneration: 1 })) } },
        'status',
      );
      await kube.patch(Klusterlets, k, { metadata: { annotations: null } });
      await restored();
      await kube.delete(Deployments, metadata);
      await eventually(async () =>
        expect((await k.agent('registration-agent')).metadata.uid).not.toBe(metadata.uid),
      );

      const role = await kube.get(ClusterRoles, { name: `open-cluster-management:${k.name}-work:agent` });
      const same = () =>
        eventually(async () =>
          expect(await kube.get(ClusterRoles, role.metadata)).toMatchObject({
            rules: role.rules,
            metadata: { labels: role.metadata.labels },
          }),
        );
      await kube.patch(ClusterRoles, role.metadata, {
        rules: role.rules.slice(1),
        metadata: { labels: { team: 'a' } },
      });
      await same();
      await kube.patch(ClusterRoles, role.metadata, { metadata: { labels: { [CREATED_BY]: null } } });
      await same();
      expect((await kube.get(ClusterRoles, role.metadata)).metadata.labels.team).toBe('a');
      await kube.delete(ClusterRoles, role.metadata);
      await same();
      await kube.patch(ClusterRoles, role.metadata, {
        aggregationRule: { clusterRoleSelectors: [{ matchLabels: { a: 'b' } }] },
      });
      await eventually(async () =>
        expect((await kube.get(ClusterRoles, role.metadata)).aggregationRule).toBeUndefined(),
      );
      await same();

      await k.workflow.idle();
      await kube.patch(Klusterlets, k, { metadata: { finalizers: null } });
      await eventually(async () => expect((await k.get()).metadata.finalizers).toEqual([FINALIZER]));
    },
  );

  test.concurrent('restart once for kubectl rollout restart, and not again for a repair', async () => {
    const k = await edge().install(SINGLETON);
    await k.has({ Available: 'True KlusterletAvailable' });
    const target = [
      `--kubeconfig=${sandbox.kubeconfig}`,
      `--namespace=${k.namespace}`,
      `deploy/${k.name}-agent`,
    ];
    await promisify(execFile)('kubectl', ['rollout', 'restart', ...target]);
    await k.workflow.reconciled();
    await kube.patch(Deployments, k.key(`${k.name}-agent`), { spec: { replicas: 2 } });
    await eventually(async () => expect((await k.agent('agent')).spec.replicas).toBe(1));
    expect(Object.keys((await k.agent('agent')).spec.template.metadata.annotations)).toContain(
      'kubectl.kubernetes.io/restartedAt',
    );
    await eventually(async () =>
      expect((await k.agent('agent')).metadata.annotations['deployment.kubernetes.io/revision']).toBe('2'),
    );
  });

  test.concurrent('with no image run a pinned release, which is recorded and can be changed', async () => {
    const k = await edge().install(SINGLETON);
    const image = async () => (await k.agent('agent')).spec.template.spec.containers[0].image;
    expect(await image()).toBe('quay.io/open-cluster-management/registration-operator:v1.3.1');
    expect((await k.get()).metadata.annotations).toEqual({ [RELEASE]: 'v1.3.1' });
    await kube.patch(Klusterlets, k, { metadata: { annotations: { [RELEASE]: 'latest' } } });
    await eventually(async () => expect(await image()).toMatch(/:latest$/));

    // Running `latest` with no record is also how an earlier Pawl left a Klusterlet.
    await k.workflow.idle();
    const { generation } = (await k.agent('agent')).metadata;
    await kube.patch(Klusterlets, k, { metadata: { annotations: null } });
    await eventually(async () =>
      expect((await k.get()).metadata.annotations).toEqual({ [RELEASE]: 'latest' }),
    );
    await k.workflow.reconciled();
    expect((await k.agent('agent')).metadata.generation).toBe(generation);
  });

  test.concurrent('of a new mode exist before the old ones go, and the status forgets those', async () => {
    const k = await edge().install();
    const before = api.seen(/./).length;
    await k.edit(SINGLETON);
    await k.has({ Available: 'True KlusterletAvailable' });
    const writes = api
      .seen(/./)
      .slice(before)
      .filter(({ method, url }) => method !== 'GET' && url.includes(`deployments/${k.name}`));
    expect(writes.map(({ method }) => method)).toEqual(['PATCH', 'DELETE', 'DELETE']);
    const { generations, relatedResources } = (await k.get()).status;
    expect(generations.map(({ name }) => name)).toEqual([`${k.name}-agent`]);
    const accountsAndAgents = relatedResources.filter(({ resource }) =>
      /accounts|deployments/.test(resource),
    );
    expect(accountsAndAgents.map(({ name }) => name)).toEqual([`${k.name}-work-sa`, `${k.name}-agent`]);
    expect(Object.keys(await k.objects())).toHaveLength(21);
  });

  test.concurrent('move to a new namespace, and the old one goes', async () => {
    const k = await edge().install(SINGLETON);
    const old = k.namespace;
    await k.edit({ namespace: (k.namespace = `${old}-2`) });
    await k.has({ Available: 'True KlusterletAvailable' });
    expect([await isActive(old), await isActive(k.namespace)]).toEqual([false, true]);

    // Going back has to wait for that namespace to finish terminating.
    await k.edit({ namespace: (k.namespace = old) });
    await k.has({ Available: 'True KlusterletAvailable' });
    expect(await isActive(old)).toBe(true);
  });

  test.concurrent('include no work agent until the cluster has a name', async () => {
    const k = await edge().create({ clusterName: undefined });
    await k.workflow.reaches('Waiting', /cluster's name/);
    await k.has({ Applied: 'False KlusterletApplyFailed', WorkDesiredDegraded: 'True GetDeploymentFailed' });
    await k.putSecret(HUB, credentials('agent'));
    await k.has({ HubConnectionDegraded: 'True BootstrapSecretMissing,ClusterNameMissing' });
    expect(await k.agent('work-agent')).toBeUndefined();

    await k.putSecret(HUB, { ...credentials('agent'), 'cluster-name': 'picked' });
    await k.has({
      Applied: 'True KlusterletApplied',
      HubConnectionDegraded: 'False HubConnectionFunctional',
    });
    expect([(await k.args('registration-agent'))[2], (await k.args('work-agent'))[2]]).toEqual([
      '--spoke-cluster-name=',
      '--spoke-cluster-name=picked',
    ]);
  });
});
