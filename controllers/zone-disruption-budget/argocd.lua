-- Upstream's CRD has no conditions, so the status shows only whether the latest spec has been counted.
if obj.kind == "ZoneDisruptionBudget" and status.conditions == nil and status.observedGeneration == obj.metadata.generation then
  return { status = "Healthy", message = "The budget has been counted" }
end
