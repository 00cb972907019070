// Writes the parts of the Helm chart that follow from what each controller declares.
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { parse, stringify } from 'yaml';
import { permissionsOf } from '../dist/cli/manifests/declaration.js';
import { kept } from '../dist/domain/crd.js';
import { SUSPENSION_CRD } from '../dist/domain/suspension-kind.js';
import { controllers } from '../dist/controllers/index.js';
import { valuesSchema } from './chart-schema.js';

const CHART = 'deploy/chart';

function write(path, text) {
  mkdirSync(dirname(`${CHART}/${path}`), { recursive: true });
  writeFileSync(`${CHART}/${path}`, text);
}

function writeYaml(path, value) {
  // Helm and kubectl read YAML 1.1, in which more plain words are booleans.
  const text = stringify(value, { aliasDuplicateObjects: false, version: '1.1', lineWidth: 0 });
  write(`generated/${path}`, `# Written by "npm run build".\n${text}`);
}

function writeCrd(folder, crd) {
  writeYaml(`${folder}/${crd.metadata.name}.yaml`, kept(crd));
}

rmSync(`${CHART}/generated`, { recursive: true, force: true });
for (const controller of controllers) {
  writeYaml(`${controller.name}/permissions.yaml`, permissionsOf(controller));
  for (const crd of controller.crds) writeCrd(`${controller.name}/crds`, crd);
}
writeCrd('crds', SUSPENSION_CRD);
writeYaml('prometheus-rules.yaml', parse(readFileSync('deploy/prometheus-rules.yaml', 'utf8')));
write('values.schema.json', `${JSON.stringify(valuesSchema(controllers), null, 2)}\n`);
