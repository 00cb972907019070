import type { Controller } from '../../starters/controller.ts';
import type { Given } from './declaration.ts';

/** What "pawl manifests" was asked to install. */
export interface Plan {
  /** Begins the name of each object, as a Helm release's name does. */
  name: string;
  /** Where the pods run. */
  namespace: string;
  image: { repository: string; tag: string; digest: string };
  temporal: { address: string; namespace: string };
  /** The modules to load, as paths inside the image. */
  modules: string[];
  /** The settings of every process. */
  settings: Given;
  shutdownGraceMs: number;
  controllers: Part[];
}

export interface Part {
  controller: Controller;
  settings: Given;
  /** The variables that carry its secret settings, from the Secret `secretName`. */
  secrets: { variable: string; required: boolean }[];
}

export const secretName = ({ name }: Plan): string => `${name}-settings`;

export function secretEnv(plan: Plan, parts: Part[]): object[] {
  return parts
    .flatMap(({ secrets }) => secrets)
    .map(({ variable, required }) => ({
      name: variable,
      valueFrom: { secretKeyRef: { name: secretName(plan), key: variable, optional: !required } },
    }));
}
