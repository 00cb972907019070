import { kube } from './stack.ts';

export async function deleteIfPresent(type, key) {
  const live = await kube.get(type, key);
  if (live) await kube.delete(type, live.metadata);
}

/** Conditions by type, each as "status reason". */
export const conditionsOf = (conditions = []) =>
  Object.fromEntries(conditions.map(({ type, status, reason }) => [type, `${status} ${reason}`]));
