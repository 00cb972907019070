// Writes Argo CD's health checks for the kinds that the controllers report on. A controller adds its own cases in argocd.lua.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { controllers } from '../dist/controllers/index.js';
import { apiGroup } from '../dist/domain/kubernetes.js';

const kinds = controllers
  .flatMap(({ reconcilers }) => reconcilers)
  .flatMap(({ resource, readOnly }) => (readOnly ? [] : resource));

const ownCases = controllers
  .map(({ name }) => `controllers/${name}/argocd.lua`)
  .filter(existsSync)
  .map((path) => readFileSync(path, 'utf8'));

const settledConditions = kinds
  .filter(({ settledCondition }) => settledCondition)
  .map(({ kind, settledCondition }) => `${kind} = "${settledCondition}"`);

const script = `local status = obj.status or {}
local annotations = obj.metadata.annotations or {}
local no = { [""] = true, ["false"] = true, False = true, FALSE = true }
if not no[annotations["pawl.dev/suspended"] or ""] then
  return { status = "Suspended", message = "Suspended by the pawl.dev/suspended annotation" }
end

${ownCases.join('\n')}
local health = { status = "Progressing", message = "Waiting for Pawl to see the latest spec" }
if status.observedGeneration ~= obj.metadata.generation then
  return health
end
-- For these kinds, Ready does not mean that Pawl has finished.
local settled = ({ ${settledConditions.join(', ')} })[obj.kind] or "Ready"
local meanings = { [settled] = "Healthy", Reconciling = "Progressing", Stalled = "Degraded" }
for _, condition in ipairs(status.conditions or {}) do
  if condition.status == "True" and meanings[condition.type] then
    health = { status = meanings[condition.type], message = condition.message }
  end
end
return health`;

const [first, ...others] = kinds.map(
  (type) => `resource.customizations.health.${apiGroup(type)}_${type.kind}`,
);
const lines = [
  '# Argo CD health checks, written by "npm run build". Merge them into Argo CD\'s own ConfigMap:',
  '#   kubectl -n argocd patch configmap argocd-cm --patch-file deploy/argocd-cm.yaml',
  'data:',
  `  ${first}: &health |`,
  script.replace(/^(?=.)/gm, '    '),
  ...others.map((key) => `  ${key}: *health`),
];
writeFileSync('deploy/argocd-cm.yaml', `${lines.join('\n')}\n`);
