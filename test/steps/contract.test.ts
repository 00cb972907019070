// What an author gets from defineResource, owns, step.apply and finalize, on the real API server.
import { ConfigMaps, defineController, defineReconciler, defineResource, Secrets, Services, z } from 'pawl';
import { keepingSecrets } from '../../clients/secrets.ts';
import { conceal } from '../../domain/errors.ts';
import { Events } from '../../domain/kubernetes.ts';
import { findProgram } from '../../sandbox/programs.ts';
import { installCrds } from '../../sandbox/sandbox.ts';
import { inProcess } from '../support/in-process.ts';
import { exec } from '../support/pawl.ts';
import { createNamespace, kube } from '../support/stack.ts';

const Shelves = defineResource({
  apiVersion: 'contract.example.com/v1',
  kind: 'Shelf',
  plural: 'shelves',
  spec: z.object({
    books: z.array(z.string()).refine((all) => !all.includes('banned'), 'may not hold that book'),
    height: z.int().min(1).default(3),
    width: z.union([z.int().min(1), z.string().regex(/^\d+%$/)]).optional(),
    wood: z
      .string()
      .regex(/^[a-z]+$/i)
      .describe('Any case.')
      .optional(),
    code: z
      .string()
      .regex(/^(?!x)\w+$/)
      .optional(),
    finish: z.enum(['oil', 'wax']).nullable().optional(),
    contact: z.email().optional(),
    notes: z.record(z.string(), z.unknown()).optional(),
  }),
  status: z.object({ count: z.int() }),
});

const kubectl = await findProgram('kubectl');
const SETTLED = { state: 'Settled', cause: 'Stocked', reason: 'It is stocked' };
const book = (name, data = { title: name }) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name },
  data,
});

async function stock(step) {
  const applied = await step.apply(step.resource.spec.books.map((name) => book(name)));
  return step.conclude(SETTLED, { count: applied.length });
}

const controllerWith = (parts) =>
  defineController({
    name: 'shelf',
    reconcilers: [
      defineReconciler({
        resource: Shelves,
        owns: [ConfigMaps, Secrets, Services],
        reconcile: stock,
        ...parts,
      }),
    ],
  });

await installCrds(kube, controllerWith().crds);

async function shelf(books, parts = {}) {
  const namespace = await createNamespace();
  const { metadata } = await kube.create(Shelves, { metadata: { namespace, name: 'oak' }, spec: { books } });
  return {
    metadata,
    driver: (await inProcess(controllerWith(parts))).resource(Shelves, metadata),
    read: () => kube.get(Shelves, metadata),
    edit: (spec) => kube.patch(Shelves, metadata, { spec }),
    book: (name) => kube.get(ConfigMaps, { namespace, name }),
    put: (name, more = {}) =>
      kube.create(ConfigMaps, { metadata: { namespace, name, ...more }, data: { title: 'theirs' } }),
  };
}

describe('defineResource', () => {
  const create = async (spec) =>
    kube.create(Shelves, { metadata: { namespace: await createNamespace(), name: 'a' }, spec });

  test('has the API server fill in defaults and keep free-form fields', async () => {
    const spec = { books: [], width: '50%', contact: 'a@example.com', notes: { deep: { list: [1] } } };
    expect((await create(spec)).spec).toEqual({ ...spec, height: 3 });
  });

  test.each([
    [undefined, /spec: Required/],
    [{ books: [], height: 0 }, /spec\.height/],
    [{ books: [], width: 'lots' }, /spec\.width/],
    [{ books: [], width: 0 }, /spec\.width/],
  ])('has the API server refuse %j', (spec, message) => expect(create(spec)).rejects.toThrow(message));

  test('has the API server accept whatever zod accepts', async () => {
    const spec = { books: [], wood: 'OAK', code: 'a1', finish: null };
    expect((await create(spec)).spec).toMatchObject(spec);
  });

  test('makes a resource Stuck for a check that a CRD cannot hold, before the controller runs', async () => {
    const site = await shelf(['fine', 'banned']);
    expect(await site.driver.pass()).toEqual({
      state: 'Stuck',
      cause: 'Invalid',
      reason: 'Cannot reconcile: spec.books: may not hold that book',
    });
    expect(await site.book('fine')).toBeUndefined();
  });
});

describe('step.apply', () => {
  test('creates, repairs and prunes, and a repeat changes nothing', async () => {
    const site = await shelf(['a', 'b']);
    await site.driver.pass();
    const first = await site.book('a');
    expect(first.metadata.ownerReferences).toMatchObject([{ uid: site.metadata.uid, controller: true }]);
    expect((await site.read()).status).toMatchObject({
      count: 2,
      conditions: [{ type: 'Ready', status: 'True' }],
    });
    await site.driver.pass();
    expect(await site.book('a')).toEqual(first);

    await kube.patch(ConfigMaps, first.metadata, { data: { title: 'scribbled', margin: 'a note' } });
    await site.edit({ books: ['a'] });
    await site.driver.pass();
    expect((await site.book('a')).data).toEqual({ title: 'a', margin: 'a note' });
    expect(await site.book('b')).toBeUndefined();
  });

  test('removes a field that the controller no longer sets', async () => {
    let data = { title: 'a', draft: 'yes' };
    const site = await shelf([], {
      reconcile: async (step) => (await step.apply([book('a', data)]), step.conclude(SETTLED)),
    });
    await site.driver.pass();
    data = { title: 'a' };
    await site.driver.pass();
    expect((await site.book('a')).data).toEqual({ title: 'a' });
  });

  test('leaves another’s object alone and prunes nothing, until a person hands it over', async () => {
    const site = await shelf(['old']);
    await site.driver.pass();
    const theirs = await site.put('taken');
    await site.edit({ books: ['taken'] });
    expect((await site.driver.pass()).reason).toContain(
      `hand it over with the label pawl.dev/owner=${site.metadata.uid}`,
    );
    expect(await site.book('taken')).toEqual(theirs);
    expect(await site.book('old')).toBeDefined();

    await kube.patch(ConfigMaps, theirs.metadata, {
      metadata: { labels: { 'pawl.dev/owner': site.metadata.uid } },
    });
    expect(await site.driver.pass()).toMatchObject(SETTLED);
    expect((await site.book('taken')).data).toEqual({ title: 'taken' });
  });

  test.each(['created', 'replaced'])(
    'does not take an object that is %s between its check and its write',
    async (how) => {
      const site = await shelf(['a']);
      if (how === 'replaced') await site.driver.pass();
      let theirs;
      site.driver.beforeWrite = async (write) => {
        if (theirs || !write.includes('/configmaps/')) return;
        if (how === 'replaced') await kube.delete(ConfigMaps, (await site.book('a')).metadata);
        theirs = await site.put('a');
      };
      expect((await site.driver.pass()).state).toBe('Stuck');
      expect(await site.book('a')).toEqual(theirs);
    },
  );

  test.each(['check', 'write'])(
    'leaves objects orphaned if the owner is deleted so just before its %s',
    async (moment) => {
      let orphan;
      const site = await shelf(['a'], {
        async reconcile(step) {
          if (moment === 'check') await orphan?.();
          return stock(step);
        },
      });
      await site.driver.pass();
      orphan = async () => {
        orphan = undefined;
        const { namespace } = site.metadata;
        await exec(kubectl, ['delete', 'shelf', 'oak', '-n', namespace, '--cascade=orphan', '--wait=false']);
        // As the garbage collector does, once it has noticed the new kind. That takes it up to 30 s.
        await kube.patch(ConfigMaps, { namespace, name: 'a' }, { metadata: { ownerReferences: null } });
      };
      site.driver.beforeWrite = () => orphan?.();
      await site.driver.pass();
      expect(orphan).toBeUndefined();
      expect((await site.book('a')).metadata.ownerReferences).toBeUndefined();
    },
  );

  test('writes again when another controller changes the object between its check and its write', async () => {
    const site = await shelf(['a']);
    await site.driver.pass();
    const { metadata } = await site.book('a');
    site.driver.beforeWrite = async () => {
      site.driver.beforeWrite = undefined;
      await kube.patch(ConfigMaps, metadata, { data: { title: 'scribbled' } });
    };
    expect(await site.driver.step('reconcile')).toMatchObject(SETTLED);
    expect((await site.book('a')).data).toEqual({ title: 'a' });
  });

  /** A shelf that applies one object of `kind`, with whatever `content` is at the time. */
  async function applying(kind, content) {
    const object = () => ({ apiVersion: 'v1', kind, metadata: { name: 'oak' }, ...content });
    const site = await shelf([], {
      reconcile: async (step) => (await step.apply([object()]), step.conclude(SETTLED)),
    });
    await site.driver.pass();
    return site;
  }

  test('removes a key that has left a Secret’s stringData', async () => {
    const content = { stringData: { kept: 'é', revoked: 'b' } };
    const site = await applying('Secret', content);
    delete content.stringData.revoked;
    await site.driver.pass();
    expect((await kube.get(Secrets, site.metadata)).data).toEqual({ kept: 'w6k=' });
  });

  test('repairs a Service whose port was edited, and can still change that port later', async () => {
    const content = { spec: { ports: [{ port: 80 }] } };
    const site = await applying('Service', content);
    const ports = async () => (await kube.get(Services, site.metadata)).spec.ports.map(({ port }) => port);
    await kube.patch(Services, site.metadata, {
      spec: { ports: [{ port: 81 }], sessionAffinity: 'ClientIP' },
    });
    expect(await site.driver.pass()).toMatchObject(SETTLED);
    expect(await ports()).toEqual([80]);

    content.spec.ports = [{ name: 'tls', port: 443 }];
    await site.driver.pass();
    expect(await ports()).toEqual([443]);
    expect((await kube.get(Services, site.metadata)).spec.sessionAffinity).toBe('ClientIP');

    content.spec.ports = [{ port: 0 }];
    expect((await site.driver.pass()).reason).toMatch(/Service "oak" is invalid/);
    expect(await ports()).toEqual([443]);
  });

  test('keeps another owner’s reference when it repairs a Service’s port', async () => {
    const site = await applying('Service', { spec: { ports: [{ port: 80 }] } });
    const { name, uid } = (await site.put('other')).metadata;
    const owners = async () => (await kube.get(Services, site.metadata)).metadata.ownerReferences;
    const ownerReferences = [...(await owners()), { apiVersion: 'v1', kind: 'ConfigMap', name, uid }];
    await kube.patch(Services, site.metadata, {
      metadata: { ownerReferences },
      spec: { ports: [{ port: 81 }] },
    });
    expect(await site.driver.pass()).toMatchObject(SETTLED);
    expect(await owners()).toEqual(ownerReferences);
  });

  test('does not prune an object that only carries the label', async () => {
    const site = await shelf([]);
    await site.put('copy', { labels: { 'pawl.dev/owner': site.metadata.uid } });
    await site.driver.pass();
    expect(await site.book('copy')).toBeDefined();
  });

  test('applies in stages, and prunes only at the last', async () => {
    const site = await shelf([], {
      async reconcile(step) {
        await step.apply([book('first')], { prune: false });
        await step.apply([book('second')]);
        return step.conclude(SETTLED);
      },
    });
    await site.driver.pass();
    const before = await Promise.all(['first', 'second'].map(site.book));
    await site.driver.pass();
    expect(before).toMatchObject([{ data: { title: 'first' } }, { data: { title: 'second' } }]);
    expect(await Promise.all(['first', 'second'].map(site.book))).toEqual(before);
  });

  test.each([
    [[[book('a')], [book('b')]], /pass \{ prune: false \}/],
    [[[book('a'), book('a')]], /ConfigMap \S+ twice/],
    [[[{ ...book('a'), kind: 'Pod' }]], /add that kind to owns/],
    [[[{ ...book('a'), metadata: { namespace: 'default', name: 'a' } }]], /outside its owner’s namespace/],
  ])('names the fix for a misuse: %#', async (calls, message) => {
    const site = await shelf([], {
      async reconcile(step) {
        for (const objects of calls) await step.apply(objects);
      },
    });
    expect(await site.driver.pass()).toMatchObject({
      cause: 'Invalid',
      reason: expect.stringMatching(message),
    });
  });
});

describe('finalize', () => {
  test('holds a deleted resource from before the first reconcile until it has finished, even with a bad spec', async () => {
    const results = [];
    const held = [];
    const site = await shelf([], {
      reconcile: (step) => (held.push(step.resource.metadata.finalizers), step.conclude(SETTLED)),
      finalize: (step) => results[0](step),
    });
    await site.driver.pass();
    await site.edit({ books: ['banned'] });
    await kube.delete(Shelves, site.metadata);

    results[0] = () => Promise.reject(new Error('the archive is closed'));
    expect((await site.driver.pass()).reason).toBe('Cannot finalize: the archive is closed');
    results[0] = (step) =>
      step.conclude({ state: 'Waiting', cause: 'Archiving', reason: 'Soon', recheckMs: 5000 });
    expect(await site.driver.pass()).toMatchObject({ cause: 'Archiving', wakeInMs: 5000 });
    expect(await site.read()).toBeDefined();

    results[0] = async () => undefined;
    expect(await site.driver.pass()).toBe('gone');
    expect(await site.read()).toBeUndefined();
    expect(held).toEqual([['pawl.dev/shelf']]);
  });

  test('does not run for a resource whose deletion a restore has undone', async () => {
    const finalized = [];
    const site = await shelf([], { finalize: async (step) => finalized.push(step.resource) });
    await site.driver.pass();
    expect(await site.driver.step('finalize')).toMatchObject({ cause: 'NotDeleted' });
    expect([finalized, (await site.read()).metadata.finalizers]).toEqual([[], ['pawl.dev/shelf']]);
  });

  test('removes only its own finalizer, also once the controller has no finalize', async () => {
    const site = await shelf(['a']);
    await kube.patch(Shelves, site.metadata, {
      metadata: { finalizers: ['pawl.dev/shelf', 'example.com/other'] },
    });
    await kube.delete(Shelves, site.metadata);
    expect(await site.driver.pass()).toMatchObject({ state: 'Waiting', cause: 'Deleting' });
    expect((await site.read()).metadata.finalizers).toEqual(['example.com/other']);
    expect(await site.book('a')).toBeUndefined();
  });
});

test('a step that never reads its resource’s Secret masks it all the same, and what it is told to', async () => {
  const secret = {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: 'key' },
    stringData: { key: 'THE-KEY' },
  };
  const site = await shelf([], {
    owns: [Secrets],
    reconcile: async (step) => (await step.apply([secret]), step.conclude(SETTLED)),
    finalize(step) {
      step.conceal('ITS-TWIN');
      return step.conclude({
        state: 'Waiting',
        cause: 'Revoking',
        reason: 'THE-KEY and ITS-TWIN are in use',
      });
    },
  });
  await site.driver.pass();
  await kube.delete(Shelves, site.metadata);
  expect((await keepingSecrets(() => site.driver.step('finalize'))).reason).toBe('*** and *** are in use');
});

test('a secret setting stays out of the conclusion, the status and Events', async () => {
  conceal('hunter2-hunter2');
  const site = await shelf([], {
    async reconcile(step) {
      await step.event('Warning', 'Refused', 'hunter2-hunter2 was refused');
      return step.conclude({
        state: 'Stuck',
        cause: 'Refused',
        reason: 'near hunter2-hunter2',
        details: ['hunter2-hunter2'],
      });
    },
  });
  const end = await site.driver.pass();
  const events = await kube.list(Events, { namespace: site.metadata.namespace });
  expect([end.reason, events.length]).toEqual(['near ***', 2]);
  expect(JSON.stringify([end, events, await site.read()])).not.toContain('hunter2');
});
