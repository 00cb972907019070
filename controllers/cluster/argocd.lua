if obj.kind == "Cluster" and obj.spec.paused then
  return { status = "Suspended", message = "Paused by spec.paused" }
end
