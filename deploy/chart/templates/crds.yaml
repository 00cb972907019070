{{- /* The CRDs are templates, because Helm never updates files in crds/. They are kept on uninstall, because deleting a CRD deletes all of its resources. */}}
{{- range $name, $values := include "pawl.enabled" . | fromJson }}
{{- if dig "installCrds" true $values }}
{{- range $path, $_ := $.Files.Glob (printf "generated/%s/crds/*.yaml" $name) }}
---
{{ $.Files.Get $path }}
{{- end }}
{{- end }}
{{- end }}
{{- /* Every release in a cluster shares this CRD. Helm refuses an object that another release or kubectl created, so the CRD is left out in that case. */}}
{{- if include "pawl.installsCrds" . }}
{{- $live := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "suspensions.pawl.dev" }}
{{- $marks := dig "metadata" "annotations" dict $live }}
{{- $ours := and (eq (get $marks "meta.helm.sh/release-name") .Release.Name) (eq (get $marks "meta.helm.sh/release-namespace") .Release.Namespace) }}
{{- if or (not $live) $ours }}
---
{{ .Files.Get "generated/crds/suspensions.pawl.dev.yaml" }}
{{- end }}
{{- end }}
