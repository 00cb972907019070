# Argo CD health checks, written by "npm run build". Merge them into Argo CD's own ConfigMap:
#   kubectl -n argocd patch configmap argocd-cm --patch-file deploy/argocd-cm.yaml
data:
  resource.customizations.health.zonecontrol.k8s.aws_ZoneAwareUpdate: &health |
    local status = obj.status or {}
    local annotations = obj.metadata.annotations or {}
    local no = { [""] = true, ["false"] = true, False = true, FALSE = true }
    if not no[annotations["pawl.dev/suspended"] or ""] then
      return { status = "Suspended", message = "Suspended by the pawl.dev/suspended annotation" }
    end

    -- Upstream's CRD has no conditions, so the status shows only whether a rollout is unfinished.
    if obj.kind == "ZoneAwareUpdate" and status.observedGeneration == nil then
      if status.pausedRollout then
        return { status = "Progressing", message = "The rollout is paused" }
      end
      local rolling = (status.updateStep or 0) > 0 and not (obj.spec or {}).dryRun
      if rolling or status.updateRevision == nil then
        return { status = "Progressing", message = "The rollout has not finished" }
      end
      return { status = "Healthy", message = "No rollout is under way" }
    end

    -- Upstream's CRD has no conditions, so the status shows only whether the latest spec has been counted.
    if obj.kind == "ZoneDisruptionBudget" and status.conditions == nil and status.observedGeneration == obj.metadata.generation then
      return { status = "Healthy", message = "The budget has been counted" }
    end

    if obj.kind == "Cluster" and obj.spec.paused then
      return { status = "Suspended", message = "Paused by spec.paused" }
    end

    local health = { status = "Progressing", message = "Waiting for Pawl to see the latest spec" }
    if status.observedGeneration ~= obj.metadata.generation then
      return health
    end
    -- For these kinds, Ready does not mean that Pawl has finished.
    local settled = ({ Cluster = "Synced" })[obj.kind] or "Ready"
    local meanings = { [settled] = "Healthy", Reconciling = "Progressing", Stalled = "Degraded" }
    for _, condition in ipairs(status.conditions or {}) do
      if condition.status == "True" and meanings[condition.type] then
        health = { status = meanings[condition.type], message = condition.message }
      end
    end
    return health
  resource.customizations.health.zonecontrol.k8s.aws_ZoneDisruptionBudget: *health
  resource.customizations.health.operator.open-cluster-management.io_Klusterlet: *health
  resource.customizations.health.cloud.pawl.dev_Cluster: *health
