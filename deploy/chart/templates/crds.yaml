{{- /* The CRDs are templates, because Helm never updates files in crds/. They are kept on uninstall, because deleting a CRD deletes all of its resources. */}}
{{- range (include "pawl.crds" . | fromJson).own }}
---
{{ toYaml . }}
{{- end }}
