{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ printf "metrics-%s" .Release.Name | replace "." "-" }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "pawl.labels" . | nindent 4 }}
spec:
  clusterIP: None
  {{- /* Scrape unready pods too, because their metrics say why they are unready. */}}
  publishNotReadyAddresses: true
  selector: {{- include "pawl.selector" . | nindent 4 }}
  ports:
    - { name: http, port: 8080, targetPort: http }
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "pawl.labels" . | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "pawl.selector" . | nindent 6 }}
  endpoints:
    {{- /* Some gauges have a namespace label of their own, which the pod's namespace label would otherwise replace. */}}
    - { port: http, honorLabels: true }
{{- end }}
{{- if .Values.alertRules.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "pawl.labels" . | fromYaml) .Values.alertRules.labels | toYaml | nindent 4 }}
{{- $spec := .Files.Get "generated/prometheus-rules.yaml" | fromYaml }}
{{- range (first $spec.groups).rules }}
{{- $section := .annotations.runbook_url | splitList "#" | last }}
{{- $_ := set .annotations "runbook_url" (printf "%s#%s" ($.Values.alertRules.runbookUrl | default "docs/runbook.md") $section) }}
{{- end }}
spec: {{- toYaml $spec | nindent 2 }}
{{- end }}
