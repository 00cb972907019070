/** A ConfigRevision's TOML, and what each operator can read of it. Neither operator's status says when it cannot. */
import { stringify, TomlError } from 'smol-toml';
import { messageOf, some } from 'pawl';
import type { Blueprint } from './blueprint.ts';
import { Refusal } from './refusal.ts';
import type { Component, PerComponent } from './schema.ts';
import { beyondToml04, parseToml, syntaxOf, valueAt, type Table } from './toml.ts';

const TLS_FILES = ['security.cert-path', 'security.key-path'];

/** Operator v2 sets these itself, and starts or changes no pod whose configuration has one of them. */
export const OPERATOR_V2_SETS: PerComponent<string[]> = {
  pd: [
    ...['name', 'data-dir', 'client-urls', 'peer-urls', 'advertise-client-urls', 'advertise-peer-urls'],
    ...['initial-cluster', 'initial-cluster-state', 'initial-cluster-token', 'join'],
    ...['security.cacert-path', ...TLS_FILES],
  ],
  tikv: [
    ...['addr', 'advertise-addr', 'status-addr', 'advertise-status-addr'].map((key) => `server.${key}`),
    ...['storage.data-dir', 'pd.endpoints', 'security.ca-path', ...TLS_FILES],
  ],
  tidb: [
    ...['store', 'advertise-address', 'host', 'path'],
    ...['ssl', 'cluster-ssl'].flatMap((use) =>
      ['ca', 'cert', 'key'].map((file) => `security.${use}-${file}`),
    ),
    ...['security.auth-token-jwks', 'initialize-sql-file', 'labels'],
  ],
};

function refusal({ cluster }: Blueprint, component: Component, fault: string): Refusal {
  const where = `spec.config.${component} of ConfigRevision ${cluster.spec.configRevisionRef?.name ?? ''}`;
  return new Refusal('Invalid', `${where} ${fault}: use a corrected revision`);
}

export function parseConfig(blueprint: Blueprint, component: Component): Table {
  try {
    return parseToml(blueprint.revision.config?.[component] ?? '');
  } catch (error) {
    const fault = error instanceof TomlError ? `not valid TOML at line ${error.line}` : messageOf(error);
    throw refusal(blueprint, component, `is ${fault}`);
  }
}

/** Both operators set these for a TiDB with TLS, and v1 would overwrite Pawl's values for ever. */
export function assertNoTlsFiles(blueprint: Blueprint, config: Table): void {
  const set = ['ca', 'cert', 'key']
    .map((file) => `security.ssl-${file}`)
    .filter((name) => valueAt(config, name));
  if (set.length > 0)
    throw refusal(blueprint, 'tidb', `sets ${some(set)}, which needs spec.tls.enabled to be false`);
}

export function configText(config: Table): string {
  return stringify(config, { numbersAsFloat: true });
}

/** Operator v1 reads TOML 0.4. One TidbCluster that it cannot read stops it for every database on the data plane. */
export function configForV1(blueprint: Blueprint, component: Component, text: string): string {
  const config = parseToml(text);
  const beyond = beyondToml04(config);
  if (beyond) throw refusal(blueprint, component, `has ${beyond}, which TiDB Operator v1 cannot read`);
  return syntaxOf(text) === '0.4' ? text : configText(config);
}

/** Operator v2 reads TOML 1.0. It restarts pods on any change to the text, so a text that it can read is kept. */
export function configForV2(blueprint: Blueprint, component: Component, text: string): string {
  const config = parseToml(text);
  const taken = OPERATOR_V2_SETS[component].filter((name) => {
    const value = valueAt(config, name) ?? '';
    return typeof value === 'object' ? Object.keys(value).length > 0 : value !== '';
  });
  if (taken.length > 0)
    throw refusal(blueprint, component, `sets ${some(taken)}, which only TiDB Operator v2 may set`);
  return syntaxOf(text) === '1.1' ? configText(config) : text;
}
