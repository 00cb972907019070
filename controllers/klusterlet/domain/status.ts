import {
  apiGroup,
  setConditions,
  some,
  type Condition,
  type Deployment,
  type Desired,
  type Live,
} from 'pawl';
import { agentName, lacksClusterName, type AgentFacts } from './agents.ts';
import { unknownGates } from './features.ts';
import { HUB_SECRET, isSingleton, type Klusterlet, type Related, type Status } from './resource.ts';

export function applyFailed(reason: string, message: string): Condition {
  return { type: 'Applied', status: 'False', reason, message };
}

/** For when every object that can be applied is. */
export function applied(klusterlet: Klusterlet, facts: AgentFacts): Condition {
  if (lacksClusterName(klusterlet, facts)) {
    const message = `Waiting for the cluster's name: set spec.clusterName, or let the agent write it to Secret ${HUB_SECRET}`;
    return applyFailed('KlusterletApplyFailed', message);
  }
  return {
    type: 'Applied',
    status: 'True',
    reason: 'KlusterletApplied',
    message: 'Klusterlet Component Applied',
  };
}

export function validGates({ spec = {} }: Klusterlet): Condition {
  const unknown = unknownGates(spec);
  const type = 'ValidFeatureGates';
  return unknown.length > 0
    ? {
        type,
        status: 'False',
        reason: 'InvalidFeatureGatesExisting',
        message: `Ignoring unknown gates: ${some(unknown)}`,
      }
    : { type, status: 'True', reason: 'FeatureGatesAllValid', message: 'Every feature gate is known' };
}

/** The old pods stay available through a rollout whose new ones never start, so the count alone hides it. */
export function hasStalled({ status }: { status?: object }): boolean {
  const { conditions = [] } = (status ?? {}) as { conditions?: Condition[] };
  return conditions.some(({ reason }) => reason === 'ProgressDeadlineExceeded');
}

/** `Available`, and whether each agent has all of its pods. `deployments` are those in the agent namespace. */
export function agentHealth(klusterlet: Klusterlet, deployments: Deployment[]): Condition[] {
  const agents = (['registration', 'work'] as const).map((role) => {
    const name = agentName(klusterlet, isSingleton(klusterlet) ? 'singleton' : role);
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
  const availability: Condition = down
    ? {
        type: 'Available',
        status: 'False',
        reason: down.found ? 'NoAvailablePods' : 'GetDeploymentFailed',
        message: down.message,
      }
    : {
        type: 'Available',
        status: 'True',
        reason: 'KlusterletAvailable',
        message: 'Each agent has an available pod',
      };
  const degradation = agents.map(({ role, found, complete, message }): Condition => {
    const type = `${role === 'work' ? 'Work' : 'Registration'}DesiredDegraded`;
    if (complete) return { type, status: 'False', reason: 'DeploymentsFunctional', message };
    return { type, status: 'True', reason: found ? 'UnavailablePods' : 'GetDeploymentFailed', message };
  });
  return [availability, ...degradation];
}

/** The first thing that keeps a Klusterlet from being settled. An unknown gate is reported, but does not. */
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

export function related({ type, metadata }: Pick<Desired, 'type' | 'metadata'>): Related {
  const version = type.apiVersion.split('/').at(-1) ?? '';
  return {
    group: apiGroup(type),
    version,
    resource: type.plural,
    namespace: metadata.namespace ?? '',
    name: metadata.name,
  };
}

/** Replaces the whole list, so that no entry outlives its Deployment. */
export function generationsOf(deployments: Live[]): Status['generations'] {
  return deployments
    .map(({ type, object: { metadata } }) => ({
      ...related({ type, metadata }),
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
