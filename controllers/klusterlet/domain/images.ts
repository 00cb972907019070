/** The agents' images, and the release that they run when the spec names none. */
import type { Desired } from 'pawl';
import { agentKinds, Klusterlets, RELEASE, type Agent, type AgentKind, type Klusterlet } from './resource.ts';

/** The release for new Klusterlets. Each Klusterlet records its release, so raising this upgrades no existing agent. */
const PINNED_RELEASE = 'v1.3.1';

const IMAGES = {
  registration: { field: 'registrationImagePullSpec', repository: 'registration' },
  work: { field: 'workImagePullSpec', repository: 'work' },
  singleton: { field: 'imagePullSpec', repository: 'registration-operator' },
} as const;

const untagged = (repository: string): string => `quay.io/open-cluster-management/${repository}:`;

export function imageOf(kind: AgentKind, { spec }: Klusterlet, release = PINNED_RELEASE): string {
  const { field, repository } = IMAGES[kind];
  return spec?.[field] || untagged(repository) + release;
}

export function isTag(text: string): boolean {
  return /^\w[\w.-]{0,127}$/.test(text);
}

/** Whether some agent has no image in the spec, and no release is recorded for it. */
export function lacksRelease(klusterlet: Klusterlet): boolean {
  return (
    klusterlet.metadata.annotations?.[RELEASE] === undefined &&
    agentKinds(klusterlet).some((kind) => !klusterlet.spec?.[IMAGES[kind].field])
  );
}

/** The release to record for a Klusterlet. Existing agents keep their tag, even if it is `latest`. */
export function firstRelease({ spec }: Klusterlet, existing: Agent[]): string {
  const images = existing.flatMap((agent) => agent.spec.template.spec.containers.map(({ image }) => image));
  const tags = Object.values(IMAGES).flatMap(({ field, repository }) =>
    images
      .filter((image) => image !== spec?.[field] && image.startsWith(untagged(repository)))
      .map((image) => image.slice(untagged(repository).length).replace(/@.*/, '')),
  );
  return tags.find(isTag) ?? PINNED_RELEASE;
}

/** The release is stored in an annotation, because upstream's CRD would prune an unknown status field. */
export function releaseRecord({ metadata: { name } }: Klusterlet, release: string): Desired {
  const metadata = { name, annotations: { [RELEASE]: release } };
  return { type: Klusterlets, metadata, content: {}, onlyAsRead: true };
}

/** The policy that Kubernetes would default to. The API server sets that only once, and not when the image changes. */
export function pullPolicyOf(image: string): 'Always' | 'IfNotPresent' {
  const [named = '', digest] = image.split('@');
  const tag = /:([^:/]+)$/.exec(named)?.[1] ?? (digest ? '' : 'latest');
  return tag === 'latest' ? 'Always' : 'IfNotPresent';
}
