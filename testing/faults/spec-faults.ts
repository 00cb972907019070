/** Sequences of changes that a user makes to a resource. */
import assert from 'node:assert/strict';
import { hasCode } from '../../clients/kubernetes/transport.ts';
import { Namespaces, type KubeObject } from '../../domain/kubernetes.ts';
import type { Fault } from './fault.ts';
import type { Run } from './run.ts';
import type { Copy } from './scenario.ts';
import { atWrites } from './write-faults.ts';

const editedOf = ({ copy }: Run): Copy['resource'] => copy.configuration ?? copy.resource;

async function read(run: Run, { type, key } = editedOf(run)): Promise<KubeObject & { spec?: object }> {
  return (await run.site.rig.kube.get(type, key)) ?? assert.fail(`the ${type.kind} does not exist`);
}

/** Sets whole fields, and removes those given as undefined. Returns false if the CRD refuses that. */
async function edit(run: Run, fields: object): Promise<boolean> {
  for (;;) {
    const live = await read(run);
    const edited = { ...live, spec: { ...live.spec, ...fields } };
    try {
      await run.site.rig.kube.replace(editedOf(run).type, edited);
      return true;
    } catch (error) {
      if (hasCode(error, 422)) return false;
      if (!hasCode(error, 409)) throw error;
    }
  }
}

/** Lets Pawl do what it will with each edit. A step that keeps failing is left to fail, for the next to interrupt. */
async function editInTurn(run: Run, edits: object[]): Promise<void> {
  for (const fields of edits) if (await edit(run, fields)) await run.lookAgain({ orFailing: true });
}

/** Makes changes while the last act's work is under way, and then puts the spec back. */
async function amidLastAct(run: Run, changes: () => Promise<unknown>, before?: () => void): Promise<void> {
  run.onAct = async (act) => {
    if (act !== run.copy.lastAct) return act.do();
    before?.();
    await act.do();
    const { spec } = await read(run);
    await changes();
    const added = Object.keys((await read(run)).spec ?? {}).map((field): [string, undefined] => [
      field,
      undefined,
    ]);
    const putBack = await edit(run, { ...Object.fromEntries(added), ...spec });
    return putBack || assert.fail('the spec cannot be put back');
  };
  await run.live();
}

const editsOf = ({ copy }: Run, field: string): object[] =>
  [...(copy.edits?.[field] ?? []), undefined].map((value) => ({ [field]: value }));

/** Deletes the resource and creates it again as it was. `meanwhile` runs as soon as no more can be done without Pawl. */
export async function recreate(run: Run, meanwhile: () => Promise<unknown>): Promise<void> {
  const { kube } = run.site.rig;
  const { type, key } = run.copy.resource;
  const { metadata, ...content } = await read(run, { type, key });
  const { namespace, name, labels, annotations } = metadata;
  await kube.delete(type, metadata);
  const held = await kube.get(type, key);
  if (held) await meanwhile();
  await run.until('let the resource go', async () =>
    assert.ok(!(await kube.get(type, key)), 'it still exists'),
  );
  await kube.create(type, { ...content, metadata: { namespace, name, labels, annotations } });
  if (!held) await meanwhile();
}

const eachField: Fault = {
  name: 'set, change and remove each field',
  edits: true,
  cases: ({ reference }) =>
    Object.keys(reference.copy.edits ?? {}).map((field) => ({
      label: field,
      run: (run) => amidLastAct(run, () => editInTurn(run, editsOf(run, field))),
    })),
};

const badThenGood: Fault = {
  name: 'bad then good',
  edits: true,
  cases: ({ reference }) =>
    (reference.copy.bad ?? []).map((fields, index) => ({
      label: JSON.stringify(fields),
      run: (run) => amidLastAct(run, () => editInTurn(run, [run.copy.bad?.[index] ?? fields])),
    })),
};

const rapidEdits: Fault = {
  name: 'rapid edits during a failing step',
  edits: true,
  cases: ({ reference: { copy } }, choose) =>
    (copy.edits ? [1, 2] : []).map(() => {
      const fields = choose(Object.keys(copy.edits ?? {}), 5);
      return {
        label: fields.join(', '),
        async run(run) {
          let refused = 0;
          function refuse(): void {
            run.onWrite = (_, exchange) => (refused++, exchange.refuse(500, 'etcd is down'));
          }
          async function edits(): Promise<void> {
            await run.until('try to write', () => assert.ok(refused > 0, 'nothing was written'));
            for (const each of fields.flatMap((field) => editsOf(run, field))) await edit(run, each);
            run.onWrite = undefined;
          }
          await amidLastAct(run, edits, refuse);
        },
      };
    }),
};

const earlyDeletion: Fault = {
  name: 'delete during creation',
  cases: ({ reference, lanes }, choose) =>
    choose(reference.creation, Math.max(2, lanes)).map((write) => ({
      label: `before ${write}`,
      writes: [write],
      async run(run) {
        const { acts, removal } = run.copy;
        const deletion: { begun?: Promise<unknown> } = {};
        atWrites(run, async (exchange) => {
          await (deletion.begun = created.then(removal.do));
          await exchange.pass();
        });
        const created = acts[0].do();
        await created;
        await run.until(acts[0].name, () => deletion.begun ?? acts[0].done());
        run.onWrite = undefined;
        await (deletion.begun ?? removal.do());
        await run.until(removal.name, removal.done);
        await run.endsAs('removed');
      },
    })),
};

async function deleteNamespace(run: Run, atRest: boolean): Promise<void> {
  const { kube } = run.site.rig;
  const { acts, lastAct, namespace = assert.fail('this copy has no namespace') } = run.copy;
  await run.play(...acts.slice(0, -1));
  await (atRest ? run.play(lastAct) : lastAct.do());
  const { metadata } = await read(run, { type: Namespaces, key: { name: namespace.name } });
  await kube.delete(Namespaces, metadata);
  await run.until('let the namespace go', async () =>
    assert.notEqual((await kube.get(Namespaces, metadata))?.metadata.uid, metadata.uid),
  );
  await run.endsAs(namespace.leaves);
  if (namespace.leaves === 'settled') await run.remove();
}

const namespaceDeletion: Fault = {
  name: 'delete the namespace',
  cases: ({ reference }) =>
    (reference.copy.namespace ? ['while at work', 'at rest'] : []).map((label) => ({
      label,
      run: (run) => deleteNamespace(run, label === 'at rest'),
    })),
};

export const specFaults = [eachField, badThenGood, rapidEdits, earlyDeletion, namespaceDeletion];
