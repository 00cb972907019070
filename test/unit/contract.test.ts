// What defineResource, defineReconciler and defineController make of a declaration, and what they refuse.
import fc from 'fast-check';
import {
  crdFor,
  defineController,
  defineReconciler,
  defineResource,
  Namespaces,
  Pods,
  virtualKind,
  z,
} from 'pawl';
import { validated } from '../../domain/resource.ts';
import { structuralSchema } from '../../domain/structural-schema.ts';
import { declaredRules } from '../../starters/permissions.ts';

const kind = (spec, more = {}) =>
  defineResource({ apiVersion: 'example.com/v1', kind: 'Site', spec, ...more });
const Sites = kind(z.object({ replicas: z.int().min(1).default(1), hosts: z.array(z.string()).optional() }));
const reconcile = () => undefined;

describe('defineResource', () => {
  test.each([
    ['Site', 'sites'],
    ['Policy', 'policies'],
    ['Gateway', 'gateways'],
    ['Ingress', 'ingresses'],
    ['Patch', 'patches'],
  ])('gives %s the plural %s', (name, plural) =>
    expect(kind(z.object({}), { kind: name }).plural).toBe(plural),
  );

  test('refuses an apiVersion with no domain', () =>
    expect(() => kind(z.object({}), { apiVersion: 'v1' })).toThrow('such as example.com/v1'));

  test.each([
    [z.string().trim().describe('A name.'), /Site spec\.field .*transform/],
    [z.number().default(Math.random), /Site spec\.field .*default changes/],
    [z.date(), /Site spec\.field .*JSON has no date/],
    [z.string().transform(Number), /Site spec\.field .*transform/],
    [z.union([z.boolean(), z.string()]), /Site spec\.field .*only union/],
    [z.object({ a: z.string() }).catchall(z.int()), /Site spec\.field .*catchall/],
  ])('names the field that a CRD cannot hold: %#', (field, message) =>
    expect(() => crdFor(kind(z.object({ field })))).toThrow(message),
  );

  test('refuses a recursive schema', () => {
    const tree = z.object({ children: z.lazy(() => z.array(tree)) });
    expect(() => crdFor(kind(z.object({ tree })))).toThrow(/recursive/);
  });

  test('fills in defaults that the installed CRD lacks, even with no spec', () =>
    expect(validated(Sites, { metadata: {} }).spec).toEqual({ replicas: 1 }));

  test('names each bad field, unless the resource is being deleted', () => {
    const spec = { replicas: 0, hosts: ['a', 7] };
    expect(() => validated(Sites, { metadata: {}, spec })).toThrow(/^spec\.replicas: .*, spec\.hosts\[1\]: /);
    expect(validated(Sites, { metadata: { deletionTimestamp: 'now' }, spec }).spec).toBe(spec);
  });

  test('always gives a structural schema: every node has a type or says why not, and none has both kinds of field', () => {
    const leaves = [z.string(), z.email(), z.int().min(0), z.int32(), z.number(), z.boolean(), z.unknown()];
    const { schema } = fc.letrec((tie) => ({
      schema: fc.oneof(
        { maxDepth: 4 },
        fc.constantFrom(...leaves, z.enum(['a', 'b']), z.union([z.int(), z.string()])),
        tie('schema').map((each) => z.array(each)),
        tie('schema').map((each) => z.record(z.string(), each)),
        fc.tuple(tie('schema'), tie('schema')).map(([a, b]) => z.object({ a, b: b.optional() })),
        tie('schema').map((a) => z.looseObject({ a: a.nullable().optional() })),
      ),
    }));
    function check(node) {
      const { type, properties, additionalProperties, items, $ref, allOf } = node;
      expect(
        type ?? node['x-kubernetes-int-or-string'] ?? node['x-kubernetes-preserve-unknown-fields'],
      ).toBeTruthy();
      expect([$ref, allOf, properties && additionalProperties]).toEqual([undefined, undefined, undefined]);
      [...Object.values(properties ?? {}), additionalProperties, items].filter(Boolean).forEach(check);
    }
    fc.assert(
      fc.property(schema, (each) => check(structuralSchema(each, 'spec'))),
      { seed: 1, numRuns: 200 },
    );
  });
});

test.each([
  [{}, 'needs either reconcile or steps'],
  [{ reconcile, steps: () => ({}) }, 'needs either reconcile or steps'],
  [{ steps: () => ({}), finalize: reconcile }, 'remove finalize'],
  [{ reconcile, finalize: reconcile, readOnly: true }, 'remove finalize'],
  [{ reconcile, finalize: reconcile, resource: virtualKind('Site'), readOnly: false }, 'remove finalize'],
  [{ reconcile, resource: virtualKind('Site'), owns: [Pods] }, 'remove owns'],
  [{ reconcile, owns: [Namespaces] }, 'does not let it own a Namespace'],
])('defineReconciler refuses %j', (parts, message) =>
  expect(() => defineReconciler({ resource: Sites, ...parts })).toThrow(message),
);

describe('defineController', () => {
  const declare = (parts) =>
    defineController({ name: 'site', reconcilers: [defineReconciler({ resource: Sites, ...parts })] });

  test('asks for a workflow module when a reconciler has steps', () =>
    expect(() => declare({ steps: () => ({}) })).toThrow('needs workflows'));

  test('works out the CRD, the finalizer and the permissions', () => {
    const controller = declare({ reconcile, finalize: reconcile, owns: [Pods] });
    expect(controller.crds.map(({ metadata }) => metadata.name)).toEqual(['sites.example.com']);
    expect(controller.finalizers).toEqual([{ type: Sites, name: 'pawl.dev/site' }]);
    const onPods = declaredRules([controller]).filter(({ resources }) => resources.includes('pods'));
    expect(new Set(onPods.flatMap(({ verbs }) => verbs))).toEqual(
      new Set(['get', 'list', 'watch', 'create', 'patch', 'delete']),
    );
  });
});
