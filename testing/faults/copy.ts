/** Fills in what a scenario's copy leaves out. */
import assert from 'node:assert/strict';
import type { Kube } from '../../clients/kubernetes/client.ts';
import { workflowId } from '../../domain/identity.ts';
import type { Condition, KubeObject, ResourceType } from '../../domain/kubernetes.ts';
import type { Act, Copy } from './scenario.ts';

export type WholeAct = Required<Omit<Act, 'spec'>>;

export interface WholeCopy extends Copy {
  acts: [WholeAct, ...WholeAct[]];
  lastAct: WholeAct;
  removal: WholeAct;
  workflows: string[];
}

type Reported = KubeObject & { status?: { conditions?: Condition[] } };

export function wholeCopy(copy: Copy, kube: Kube): WholeCopy {
  const { type, key } = copy.resource;
  const read = (): Promise<Reported | undefined> => kube.get(type as ResourceType<Reported>, key);

  async function isReady(): Promise<void> {
    const { metadata, status } = (await read()) ?? assert.fail('the resource does not exist');
    const ready = status?.conditions?.find((each) => each.type === 'Ready');
    assert.ok(
      ready?.status === 'True' && ready.observedGeneration === metadata.generation,
      `the resource is not Ready: ${ready?.message ?? 'it has no status'}`,
    );
  }

  function whole({ name, spec, do: own, done = isReady }: Act, index: number): WholeAct {
    if (!spec === !own) throw new Error(`the act "${name}" needs either spec or do`);
    const write = (): Promise<unknown> =>
      index === 0 ? kube.create(type, { metadata: key, spec }) : kube.patch(type, key, { spec });
    return { name, do: own ?? write, done };
  }

  const [first, ...rest] = copy.acts.map(whole);
  if (!first) throw new Error('acts is empty: give one act that creates the resource');
  const removal: WholeAct = {
    name: 'delete',
    async do() {
      const live = await read();
      if (live) await kube.delete(type, live.metadata);
    },
    done: async () => assert.ok(!(await read()), 'the resource still exists'),
    ...copy.removal,
  };
  const names = [first, ...rest, removal].map(({ name }) => name);
  const twice = names.find((name, index) => names.indexOf(name) < index);
  if (twice) throw new Error(`two acts are named "${twice}": give each its own name`);
  const workflows = copy.workflows ?? [workflowId('', type.kind, key)];
  return { ...copy, acts: [first, ...rest], lastAct: rest.at(-1) ?? first, removal, workflows };
}

/** The first of the things that must never happen that has, in words. */
export async function whatHappened({ never = {} }: Copy): Promise<string | undefined> {
  for (const [rule, check] of Object.entries(never)) {
    const found = [await check()].flat().find(Boolean);
    if (found) return typeof found === 'string' ? `${rule}: ${found}` : rule;
  }
  return undefined;
}
