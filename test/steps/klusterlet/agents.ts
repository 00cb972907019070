// The agents’ Deployments and RBAC, and their repair.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { Klusterlets, RELEASE } from '../../../controllers/klusterlet/domain/resource.ts';
import { ClusterRoles, Deployments } from '../../../domain/kubernetes.ts';
import { exec } from '../../support/pawl.ts';
import {
  CREATED_BY,
  credentials,
  edge,
  finishTerminating,
  HUB,
  isActive,
  kube,
  server,
  SINGLETON,
  writesOf,
} from './site.ts';

describe('the agents', () => {
  test('of the sample resource are applied, then available', async () => {
    // With upstream's CRD, the sample is upstream's too.
    const folder = process.env.TEST_CRD_DIR;
    const files = folder ? readdirSync(folder, { recursive: true }).sort() : [];
    const theirs = files.find((file) => file.endsWith('klusterlets.cr.yaml'));
    const { spec } = parse(readFileSync(folder ? join(folder, theirs) : 'examples/klusterlet.yaml', 'utf8'));
    const k = await edge().install(spec);
    await k.startPods();
    await k.has({ Available: 'True KlusterletAvailable', ValidFeatureGates: 'True FeatureGatesAllValid' });
    expect((await k.agent('agent')).spec.template.spec.containers[0].image).toBe(spec.imagePullSpec);
  });

  test('get only the gates that depart from the default, and unknown gates are reported', async () => {
    const modes = { ClusterClaim: 'Disable', AddonManagement: 'Enable', Foo: 'Enable' };
    const featureGates = Object.entries(modes).map(([feature, mode]) => ({ feature, mode }));
    const k = await edge().install({ registrationConfiguration: { featureGates } });
    const { ValidFeatureGates } = await k.shows({ ValidFeatureGates: 'False InvalidFeatureGatesExisting' });
    expect(ValidFeatureGates.message).toContain('Foo');
    expect((await k.args('registration-agent')).slice(4)).toEqual([
      '--feature-gates=ClusterClaim=false',
      '--kube-api-qps=50',
      '--kube-api-burst=100',
    ]);
  });

  test('are repaired, whether scaled, edited, forged or deleted', async () => {
    const k = await edge().install();
    const key = k.key(`${k.name}-registration-agent`);
    const original = await k.agent('registration-agent');
    async function isRestored() {
      await k.pass();
      expect((await k.agent('registration-agent')).spec).toEqual(original.spec);
    }
    await kube.patch(Deployments, key, { spec: { replicas: 5 } });
    await isRestored();
    expect((await k.get()).status.generations[0].lastGeneration).toBe(original.metadata.generation + 2);

    const containers = [...original.spec.template.spec.containers, { name: 'sidecar', image: 'x' }];
    await kube.patch(Deployments, key, { spec: { template: { spec: { containers, hostNetwork: true } } } });
    await isRestored();

    // The forgery has Pawl's annotations, the generation in the status, and another image.
    await kube.delete(Deployments, original.metadata);
    const spec = JSON.parse(JSON.stringify(original.spec).replace('/registration:', '/forged:'));
    const { labels, annotations } = original.metadata;
    const forged = await kube.create(Deployments, { metadata: { ...key, labels, annotations }, spec });
    const generations = (await k.get()).status.generations.map((each) => ({ ...each, lastGeneration: 1 }));
    await kube.patch(Klusterlets, k, { status: { generations } }, 'status');
    await isRestored();

    await kube.delete(Deployments, forged.metadata);
    await isRestored();
  });

  test('have their roles repaired, with other people’s labels kept', async () => {
    const k = await edge().install(SINGLETON);
    const { metadata, rules } = await kube.get(ClusterRoles, {
      name: `open-cluster-management:${k.name}-work:agent`,
    });
    async function repaired(patch) {
      await kube.patch(ClusterRoles, metadata, patch);
      await k.pass();
      const role = await kube.get(ClusterRoles, metadata);
      return [role.rules, role.aggregationRule, role.metadata.labels];
    }
    const wanted = [rules, undefined, { ...metadata.labels, team: 'a' }];
    expect(await repaired({ rules: rules.slice(1), metadata: { labels: { team: 'a' } } })).toEqual(wanted);
    expect(await repaired({ metadata: { labels: { [CREATED_BY]: null } } })).toEqual(wanted);
    const aggregationRule = { clusterRoleSelectors: [{ matchLabels: { a: 'b' } }] };
    expect(await repaired({ aggregationRule })).toEqual(wanted);
  });

  test('restart once for kubectl rollout restart, and not again for a repair', async () => {
    const k = await edge().install(SINGLETON);
    const agent = [
      `--kubeconfig=${server.kubeconfig}`,
      `--namespace=${k.namespace}`,
      `deploy/${k.name}-agent`,
    ];
    expect((await exec('kubectl', ['rollout', 'restart', ...agent])).code).toBe(0);
    const { spec } = await k.agent('agent');
    expect(Object.keys(spec.template.metadata.annotations)).toContain('kubectl.kubernetes.io/restartedAt');
    await k.pass();
    expect((await k.agent('agent')).spec).toEqual(spec);
    await kube.patch(Deployments, k.key(`${k.name}-agent`), { spec: { replicas: 2 } });
    await k.pass();
    expect((await k.agent('agent')).spec).toEqual(spec);
  });

  test('with no image run a pinned release, which is recorded and can be changed', async () => {
    const k = await edge().install(SINGLETON);
    const image = async () => (await k.agent('agent')).spec.template.spec.containers[0].image;
    expect(await image()).toBe('quay.io/open-cluster-management/registration-operator:v1.3.1');
    expect((await k.get()).metadata.annotations).toEqual({ [RELEASE]: 'v1.3.1' });
    await k.annotate({ [RELEASE]: 'latest' });
    await k.pass();
    expect(await image()).toMatch(/:latest$/);

    // An earlier Pawl also left agents on `latest` with no record.
    const { generation } = (await k.agent('agent')).metadata;
    await k.annotate(null);
    await k.pass();
    expect((await k.get()).metadata.annotations).toEqual({ [RELEASE]: 'latest' });
    expect((await k.agent('agent')).metadata.generation).toBe(generation);
  });

  test('of a new mode exist before the old agents are deleted, and the status lists only the new', async () => {
    const k = await edge().install();
    await k.edit(SINGLETON);
    const writes = (await writesOf(k.pass)).filter(({ url }) => url.includes('/deployments/'));
    expect(writes.map(({ method }) => method)).toEqual(['PATCH', 'DELETE', 'DELETE']);
    const { generations, relatedResources } = (await k.get()).status;
    expect(generations.map(({ name }) => name)).toEqual([`${k.name}-agent`]);
    const accountsAndAgents = relatedResources.filter(({ resource }) =>
      /accounts|deployments/.test(resource),
    );
    expect(accountsAndAgents.map(({ name }) => name)).toEqual([`${k.name}-work-sa`, `${k.name}-agent`]);
    expect(Object.keys(await k.objects())).toHaveLength(21);
  });

  test('move to a new namespace, and can move back once the old namespace has gone', async () => {
    const k = await edge().install(SINGLETON);
    const old = k.namespace;
    await k.edit({ namespace: (k.namespace = `${old}-2`) });
    await k.has({ Applied: 'True KlusterletApplied' });
    expect([await isActive(old), await isActive(k.namespace)]).toEqual([false, true]);

    await k.edit({ namespace: (k.namespace = old) });
    expect(await k.pass()).toMatchObject({ state: 'Waiting', cause: 'NamespaceTerminating' });
    await finishTerminating(old);
    await k.has({ Applied: 'True KlusterletApplied' });
    expect([await isActive(old), await k.agent('agent')]).toEqual([true, expect.any(Object)]);
  });

  test('include no work agent until the cluster has a name, and a move keeps that name', async () => {
    const k = await edge().create({ clusterName: undefined });
    expect(await k.pass()).toMatchObject({
      state: 'Waiting',
      reason: expect.stringMatching(/cluster's name/),
    });
    await k.shows({
      Applied: 'False KlusterletApplyFailed',
      WorkDesiredDegraded: 'True GetDeploymentFailed',
    });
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

    await k.edit({ namespace: (k.namespace += '-2') });
    await k.connects();
    expect(await k.args('work-agent')).toContain('--spoke-cluster-name=picked');
  });
});
