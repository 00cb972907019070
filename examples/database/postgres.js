// A real PostgreSQL for a test file, and what the tests ask it.
import { after } from 'node:test';
import { Secrets, secretText } from 'pawl';
import { startPostgres, Workspace } from 'pawl/testing';
import { query } from './dist/controller.js';

const workspace = new Workspace();
after(() => workspace.close());
export const databaseUrl = await startPostgres(workspace);

/** How many roles and databases have a name that starts with `prefix`. */
export async function countOf(prefix) {
  const count = async (table, column) =>
    (await query(databaseUrl, `SELECT FROM ${table} WHERE starts_with(${column}, $1)`, prefix)).length;
  return { roles: await count('pg_roles', 'rolname'), databases: await count('pg_database', 'datname') };
}

/** The connection URL that an application would make from a Database's Secret. */
export async function loginOf(kube, key) {
  const secret = await kube.get(Secrets, key);
  const [username, password, pathname] = ['username', 'password', 'database'].map((each) =>
    secretText(secret, each),
  );
  return Object.assign(new URL(databaseUrl), { username, password, pathname });
}
