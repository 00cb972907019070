// Sequences of changes that a user makes to a resource.
import { hasCode } from '../../../clients/kubernetes/transport.ts';
import { Namespaces } from '../../../domain/kubernetes.ts';
import { kube } from '../../support/stack.ts';
import type { Fault } from './fault.ts';
import type { Run } from './run.ts';
import { atWrites } from './write-faults.ts';

const editedOf = ({ copy }: Run) => copy.configuration ?? copy.resource;
const read = (run: Run, { type, key } = editedOf(run)) => kube.get(type, key);

/** Sets whole fields, and removes those given as undefined. Returns false if the CRD refuses that. */
async function edit(run: Run, fields: object) {
  for (;;) {
    const live = await read(run);
    try {
      return Boolean(await kube.replace(editedOf(run).type, { ...live, spec: { ...live.spec, ...fields } }));
    } catch (error) {
      if (hasCode(error, 422)) return false;
      if (!hasCode(error, 409)) throw error;
    }
  }
}

/** Lets Pawl do what it will with each edit. A step that keeps failing is left to fail, for the next to interrupt. */
async function editInTurn(run: Run, edits: object[]) {
  for (const fields of edits) {
    if (!(await edit(run, fields))) continue;
    await run.lookAgain({ orFailing: true });
  }
}

/** Makes changes while the last act's work is under way, and then puts the spec back. */
async function amidLastAct(run: Run, changes: () => Promise<unknown>, before?: () => void) {
  const last = run.copy.acts.at(-1);
  run.onAct = async (act) => {
    if (act !== last) return act.do();
    before?.();
    await act.do();
    const { spec } = await read(run);
    await changes();
    const added = Object.keys((await read(run)).spec).map((field) => [field, undefined]);
    expect(await edit(run, { ...Object.fromEntries(added), ...spec })).toBe(true);
  };
  await run.live();
}

const stepsOf = (field: string, values: unknown[]) =>
  [...values, undefined].map((value) => ({ [field]: value }));

/** Deletes the resource and creates it again as it was. `meanwhile` runs as soon as no more can be done without Pawl. */
export async function recreate(run: Run, meanwhile: () => Promise<unknown>) {
  const { resource } = run.copy;
  const { type } = resource;
  const { metadata, ...content } = await read(run, resource);
  const { namespace, name, labels, annotations } = metadata;
  await kube.delete(type, metadata);
  const held = await read(run, resource);
  if (held) await meanwhile();
  await run.until('let the resource go', async () => expect(await read(run, resource)).toBeUndefined());
  await kube.create(type, { ...content, metadata: { namespace, name, labels, annotations } });
  if (!held) await meanwhile();
}

const eachField: Fault = {
  name: 'set, change and remove each field',
  edits: true,
  cases: ({ reference }) =>
    Object.keys(reference.copy.edits).map((field) => ({
      label: field,
      run: (run) => amidLastAct(run, () => editInTurn(run, stepsOf(field, run.copy.edits[field]))),
    })),
};

const badThenGood: Fault = {
  name: 'bad then good',
  edits: true,
  cases: ({ reference }) =>
    reference.copy.bad.map((fields, index) => ({
      label: JSON.stringify(fields),
      run: (run) => amidLastAct(run, () => editInTurn(run, [run.copy.bad[index]])),
    })),
};

const rapidEdits: Fault = {
  name: 'rapid edits during a failing step',
  edits: true,
  cases: ({ reference }, choose) =>
    [1, 2].map(() => {
      const fields = choose(Object.keys(reference.copy.edits), 5);
      return {
        label: fields.join(', '),
        async run(run) {
          let refused = 0;
          const refuse = () =>
            (run.onWrite = (_, exchange) => (refused++, exchange.refuse(500, 'etcd is down')));
          const edits = async () => {
            await run.until('try to write', () => expect(refused).toBeGreaterThan(0));
            for (const each of fields.flatMap((field) => stepsOf(field, run.copy.edits[field])))
              await edit(run, each);
            run.onWrite = undefined;
          };
          await amidLastAct(run, edits, refuse);
        },
      };
    }),
};

const earlyDeletion: Fault = {
  name: 'delete during creation',
  cases: ({ reference, scenario }, choose) =>
    choose(reference.creation, Math.max(2, scenario.lanes)).map((write) => ({
      label: `before ${write}`,
      writes: [write],
      async run(run) {
        const { acts, removal } = run.copy;
        let removing: Promise<unknown>;
        let created: Promise<unknown>;
        atWrites(run, async (exchange) => {
          await (removing = created.then(() => removal.do()));
          await exchange.pass();
        });
        await (created = acts[0].do());
        await run.until(acts[0].name, () => removing ?? acts[0].done());
        run.onWrite = undefined;
        await (removing ?? removal.do());
        await run.until(removal.name, () => removal.done());
        await run.endsAs('removed');
      },
    })),
};

const namespaceDeletion: Fault = {
  name: 'delete the namespace',
  cases: () =>
    ['while at work', 'at rest'].map((label) => ({
      label,
      async run(run) {
        const { acts, namespace } = run.copy;
        await run.play(...acts.slice(0, -1));
        await (label === 'at rest' ? run.play(acts.at(-1)) : acts.at(-1).do());
        const { metadata } = await kube.get(Namespaces, namespace);
        await kube.delete(Namespaces, metadata);
        await run.until('let the namespace go', async () =>
          expect((await kube.get(Namespaces, namespace))?.metadata.uid).not.toBe(metadata.uid),
        );
        await run.endsAs(namespace.leaves);
        if (namespace.leaves === 'settled') await run.remove();
      },
    })),
};

export const specFaults = [eachField, badThenGood, rapidEdits, earlyDeletion, namespaceDeletion];
