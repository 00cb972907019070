/** A Klusterlet's conditions, with upstream's types and reasons. */
import {
  apiGroup,
  setConditions,
  some,
  type Condition,
  type Deployment,
  type Desired,
  type Live,
} from 'pawl';
import { agentKey, lacksClusterName, type AgentFacts } from './agents.ts';
import { unknownGates } from './features.ts';
import { HUB_SECRET, isSingleton, type Klusterlet, type Reference, type Status } from './resource.ts';

export function condition(type: string, isTrue: boolean, reason: string, message: string): Condition {
  return { type, status: isTrue ? 'True' : 'False', reason, message };
}

/** `Applied`, once every object that can be applied has been. */
export function appliedCondition(klusterlet: Klusterlet, facts: AgentFacts): Condition {
  const nameless = `Waiting for the cluster's name: set spec.clusterName, or let the agent write it to Secret ${HUB_SECRET}`;
  return lacksClusterName(klusterlet, facts)
    ? condition('Applied', false, 'KlusterletApplyFailed', nameless)
    : condition('Applied', true, 'KlusterletApplied', 'Klusterlet Component Applied');
}

export function gatesCondition({ spec = {} }: Klusterlet): Condition {
  const unknown = some(unknownGates(spec));
  const type = 'ValidFeatureGates';
  return unknown
    ? condition(type, false, 'InvalidFeatureGatesExisting', `Ignoring unknown gates: ${unknown}`)
    : condition(type, true, 'FeatureGatesAllValid', 'Every feature gate is known');
}

/** Whether a rollout has passed its deadline. The old pods stay available, so the pod count does not show that. */
export function hasStalled({ status }: { status?: object }): boolean {
  const { conditions = [] } = (status ?? {}) as { conditions?: Condition[] };
  return conditions.some(({ reason }) => reason === 'ProgressDeadlineExceeded');
}

/** `Available`, and whether each agent has all of its pods. `deployments` are those in the agent namespace. */
export function agentHealth(klusterlet: Klusterlet, deployments: Deployment[]): Condition[] {
  const agents = (['registration', 'work'] as const).map((role) => {
    const { name } = agentKey(klusterlet, isSingleton(klusterlet) ? 'singleton' : role);
    const found = deployments.find(({ metadata }) => metadata.name === name);
    const [available, wanted] = [found?.status?.availableReplicas ?? 0, found?.spec.replicas ?? 0];
    const stalled = found && hasStalled(found);
    const rollout = stalled ? 'has not rolled out its new pods in time, and ' : '';
    const message = found
      ? `Deployment ${name} ${rollout}has ${available} of ${wanted} pods available`
      : `Deployment ${name} does not exist`;
    return { role, found, available, complete: found && available >= wanted && !stalled, message };
  });

  const down = agents.find(({ available }) => available === 0);
  const availability = down
    ? condition('Available', false, down.found ? 'NoAvailablePods' : 'GetDeploymentFailed', down.message)
    : condition('Available', true, 'KlusterletAvailable', 'Each agent has an available pod');
  const degradation = agents.map(({ role, found, complete, message }) => {
    const type = `${role === 'work' ? 'Work' : 'Registration'}DesiredDegraded`;
    if (complete) return condition(type, false, 'DeploymentsFunctional', message);
    return condition(type, true, found ? 'UnavailablePods' : 'GetDeploymentFailed', message);
  });
  return [availability, ...degradation];
}

/** The first condition that keeps a Klusterlet from being Settled. An unknown feature gate is only reported. */
export function firstProblem(conditions: Condition[]): Condition | undefined {
  const healthy = {
    Applied: 'True',
    HubConnectionDegraded: 'False',
    Available: 'True',
    RegistrationDesiredDegraded: 'False',
    WorkDesiredDegraded: 'False',
  };
  return Object.entries(healthy).flatMap(([type, status]) =>
    conditions.filter((each) => each.type === type && each.status !== status),
  )[0];
}

export function referenceTo({ type, metadata }: Pick<Desired, 'type' | 'metadata'>): Required<Reference> {
  const { namespace = '', name } = metadata;
  const version = type.apiVersion.split('/').at(-1) ?? '';
  return { group: apiGroup(type), version, resource: type.plural, namespace, name };
}

/** The whole of `status.generations`, so that the entry of a deleted Deployment is dropped. */
export function generationsOf(deployments: Live[]): Status['generations'] {
  return deployments
    .map(({ type, object: { metadata } }) => ({
      ...referenceTo({ type, metadata }),
      lastGeneration: metadata.generation ?? 0,
    }))
    .sort((a, b) => (a.name < b.name ? -1 : 1));
}

export function statusWith({ metadata, status }: Klusterlet, conditions: Condition[], now: Date): Status {
  const observedGeneration = metadata.generation ?? 0;
  return {
    observedGeneration,
    conditions: setConditions(status?.conditions ?? [], conditions, observedGeneration, now),
  };
}
