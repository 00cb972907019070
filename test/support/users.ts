import { grant } from '../../sandbox/rbac.ts';
import { controllers } from '../../controllers/index.ts';
import { declaredRules } from '../../starters/permissions.ts';
import { kube, unique } from './stack.ts';

/** Gives a user the permissions that a controller declares, less `without`, such as "delete pods". */
export async function createUser(without = '', name = unique('user'), controller = 'zone-aware-update') {
  const chosen = controllers.filter((each) => each.name === controller);
  await grant(kube, name, declaredRules(chosen, {}, without));
  return name;
}
