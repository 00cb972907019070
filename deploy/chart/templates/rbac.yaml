{{- $confinedTo := and (not .Values.clusterWideRoles) .Values.settings.namespace }}
{{- range include "pawl.processes" . | fromJsonArray }}
{{- $role := printf "pawl:%s:%s" $.Release.Namespace .name }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "pawl.metadata" (dict "root" $ "process" .) | nindent 2 }}
  {{- with .pod.serviceAccountAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- $process := . }}
{{- $rules := dict "ClusterRole" list "Role" list }}
{{- range uniq .rules }}
{{- $kind := ternary "Role" "ClusterRole" (and (not (empty $confinedTo)) (hasKey . "namespaced")) }}
{{- $_ := set $rules $kind (append (get $rules $kind) (omit . "namespaced")) }}
{{- end }}
{{- range $kind, $granted := $rules }}
{{- if $granted }}
{{- $metadata := dict "name" $role "labels" (include "pawl.labels" $ | fromYaml) }}
{{- if eq $kind "Role" }}{{ $_ := set $metadata "namespace" (toString $confinedTo) }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- toYaml $granted | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $role }}
subjects:
  - kind: ServiceAccount
    name: {{ $process.name }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
{{- end }}
{{- end }}
