/** Reads resource arguments as kubectl spells them. */
import { UsageError } from '../../domain/errors.ts';
import { titleOf } from '../../domain/identity.ts';
import { apiGroup, SINGLETON, type Key, type ResourceType } from '../../domain/kubernetes.ts';
import type { Controller } from '../../starters/controller.ts';

export interface Kind {
  controller: Pick<Controller, 'name'>;
  type: ResourceType;
}

export type Resource = Kind & Key;

export function allKinds(controllers: Controller[]): Kind[] {
  return controllers.flatMap((controller) =>
    controller.reconcilers.map(({ resource }) => ({ controller, type: resource })),
  );
}

export function kindSpelt(kinds: Kind[], spelling: string): Kind | undefined {
  return kinds.find(({ type }) => {
    const names = [type.kind.toLowerCase(), type.plural, ...(type.shortNames ?? [])];
    const qualified = names.flatMap((name) => [name, `${name}.${apiGroup(type)}`]);
    return qualified.includes(spelling.toLowerCase());
  });
}

function findKind(kinds: Kind[], spelling: string, otherwise: string): Kind {
  const found = kindSpelt(kinds, spelling);
  if (found) return found;
  const known = kinds.map(({ type: { kind, plural, virtual, shortNames = [] } }) =>
    [virtual === 'singleton' ? kind.toLowerCase() : plural, ...shortNames].join(' or '),
  );
  throw new UsageError(`unknown kind "${spelling}": use ${known.join(', ')}, ${otherwise}`);
}

/** `KIND/NAME`, `KIND NAME`, `KIND`, or nothing. */
export function parseArguments(
  kinds: Kind[],
  args: string[],
  otherwise = 'or a kind that "pawl get -A" lists',
): { kind?: Kind; name?: string } {
  const [kind, name, extra] = args.flatMap((arg) => arg.split('/'));
  if (extra !== undefined || name === '') {
    throw new UsageError('name one resource as KIND/NAME or KIND NAME, and its namespace with -n');
  }
  return { kind: kind === undefined ? undefined : findKind(kinds, kind, otherwise), name };
}

/** Arguments that name exactly one resource. A singleton's kind is enough. */
export function parseResource(kinds: Kind[], args: string[]): Kind & { name: string } {
  const { kind, name } = parseArguments(kinds, args);
  if (kind?.type.virtual === 'singleton') {
    if (name) throw new UsageError(`there is only one ${kind.type.kind}, so give it no name`);
    return { ...kind, ...SINGLETON };
  }
  if (!kind || !name)
    throw new UsageError(`name a resource as KIND/NAME or KIND NAME, such as ${exampleOf(kind ?? kinds[0])}`);
  return { ...kind, name };
}

export function title(resource: Resource): string {
  return titleOf(resource.type.kind, resource);
}

/** The shortest way to type a resource, such as `site/web`. */
export function argumentFor({ shortNames, kind }: ResourceType, name: string): string {
  return [shortNames?.[0] ?? kind.toLowerCase(), name].filter(Boolean).join('/');
}

export function exampleOf(kind: Kind | undefined): string {
  return kind ? argumentFor(kind.type, kind.type.virtual === 'singleton' ? '' : 'web') : 'KIND/NAME';
}
