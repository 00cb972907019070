// A Database gets a role and a database in PostgreSQL, and a Secret with a password that changes on a timer.
import { randomUUID } from 'node:crypto';
import { defineController, defineReconciler, defineResource, duration, z } from 'pawl';
import { required, secret, Secrets, secretText, text, type ObjectOf, type Step, type Values } from 'pawl';
import pg from 'pg';

export const Databases = defineResource({
  apiVersion: 'example.com/v1',
  kind: 'Database',
  spec: z.object({ passwordSeconds: z.int().min(1).max(31_536_000).default(2_592_000) }),
  status: z.object({ name: z.string() }),
});
type DatabaseStep = Step<ObjectOf<typeof Databases>>;

const settings = {
  databaseUrl: required(secret(text('url', 'the connection URL of a PostgreSQL superuser'))),
  databaseCheck: duration('how often to look for changes made in PostgreSQL', '5m'),
};
type Settings = Values<typeof settings>;

/** With the uid in the name, a late DROP for a deleted Database cannot hit a new one of the same name. */
const nameOf = ({ resource: { metadata } }: DatabaseStep) => `${metadata.name.slice(0, 26)}_${metadata.uid}`;

export async function query(url: string | URL, sql: string, ...values: string[]) {
  const client = new pg.Client({ connectionString: String(url), connectionTimeoutMillis: 10_000 });
  await client.on('error', () => undefined).connect();
  return (await client.query(sql, values).finally(() => client.end())).rows;
}

/** The Secret is written before PostgreSQL, so that no crash can leave a password that nobody knows. */
async function storePassword(step: DatabaseStep, username: string) {
  const { metadata, spec } = step.resource;
  const stored = await step.kube.get(Secrets, metadata);
  const read = (key: string) => (stored && secretText(stored, key)) ?? '';
  const leftMs = (since: string) => Date.parse(since) + spec.passwordSeconds * 1000 - Date.now();
  const keep = read('username') === username && read('password') !== '' && leftMs(read('since')) > 0;
  const [password, since] = keep
    ? [read('password'), read('since')]
    : [randomUUID(), new Date().toISOString()];
  const stringData = { username, password, database: username, since };
  await step.apply([{ apiVersion: 'v1', kind: 'Secret', metadata: { name: metadata.name }, stringData }]);
  return { password, leftMs: leftMs(since) };
}

const databases = defineReconciler({
  resource: Databases,
  owns: [Secrets],
  async reconcile(step, { databaseUrl: url, databaseCheck }: Settings) {
    const change = (description: string, sql: string) => step.change(description, () => query(url, sql));
    const name = nameOf(step);
    const id = pg.escapeIdentifier(name);
    const { password, leftMs } = await storePassword(step, name);

    // Each change follows from what PostgreSQL has now, so the same lines create, repair and rotate.
    const [role] = await query(url, 'SELECT oid FROM pg_roles WHERE rolname = $1', name);
    if (!role) await change('create the role', `CREATE ROLE ${id}`);
    const [database] = await query(url, 'SELECT datdba, datacl FROM pg_database WHERE datname = $1', name);
    if (!database) await change('create the database', `CREATE DATABASE ${id} OWNER ${id}`);
    else if (database.datdba !== role?.oid)
      await change('take the database back', `ALTER DATABASE ${id} OWNER TO ${id}`);
    if (!database?.datacl) await change('shut others out', `REVOKE ALL ON DATABASE ${id} FROM PUBLIC`);
    const own = Object.assign(new URL(url), { username: name, password, pathname: name });
    const logsIn = await query(own, 'SELECT').then(Boolean, () => false);
    if (!logsIn)
      await change('set the password', `ALTER ROLE ${id} LOGIN PASSWORD ${pg.escapeLiteral(password)}`);

    // The wait is a timer in Temporal, so the rotation outlives any restart.
    const recheckMs = Math.min(leftMs, databaseCheck);
    return step.conclude(
      { state: 'Settled', cause: 'Usable', reason: 'Its Secret logs in', recheckMs },
      { name },
    );
  },
  async finalize(step, { databaseUrl: url }: Settings) {
    const id = pg.escapeIdentifier(nameOf(step));
    await step.change('drop the database', () => query(url, `DROP DATABASE IF EXISTS ${id} WITH (FORCE)`));
    await step.change('drop the role', () => query(url, `DROP ROLE IF EXISTS ${id}`));
  },
});

export default defineController({ name: 'database', reconcilers: [databases], settings });
