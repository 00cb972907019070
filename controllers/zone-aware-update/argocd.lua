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
