{{- define "pawl.selector" -}}
app.kubernetes.io/name: pawl
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "pawl.labels" -}}
{{ include "pawl.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The enabled controllers' values by name, as JSON. */}}
{{- define "pawl.enabled" -}}
{{- $enabled := dict }}
{{- range $name, $values := .Values.controllers }}
{{- if $values.enabled }}{{ $_ := set $enabled $name $values }}{{ end }}
{{- end }}
{{- toJson $enabled }}
{{- end }}

{{/* Empty unless an enabled controller lets the chart install CRDs. */}}
{{- define "pawl.installsCrds" -}}
{{- range include "pawl.enabled" . | fromJson }}{{ if dig "installCrds" true . }}yes{{ end }}{{ end }}
{{- end }}

{{/*
The CRDs to install, as JSON: those that this release manages ("own"), and the names of those that kubectl or another
release created ("others"). Helm would refuse the whole release for one of the others.
*/}}
{{- define "pawl.crds" -}}
{{- $wanted := list }}
{{- range $name, $values := include "pawl.enabled" . | fromJson }}
{{- if dig "installCrds" true $values }}
{{- $wanted = concat $wanted (dig "declaration" "crds" list $values) }}
{{- range $path, $_ := $.Files.Glob (printf "generated/%s/crds/*.yaml" $name) }}{{ $wanted = append $wanted ($.Files.Get $path | fromYaml) }}{{ end }}
{{- end }}
{{- end }}
{{- if include "pawl.installsCrds" . }}{{ $wanted = append $wanted (.Files.Get "generated/crds/suspensions.pawl.dev.yaml" | fromYaml) }}{{ end }}
{{- $own := list }}
{{- $others := list }}
{{- range uniq $wanted }}
{{- $live := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" .metadata.name }}
{{- $owner := dig "metadata" "annotations" dict $live }}
{{- $ours := and (eq (get $owner "meta.helm.sh/release-name") $.Release.Name) (eq (get $owner "meta.helm.sh/release-namespace") $.Release.Namespace) }}
{{- if or (not $live) $ours }}{{ $own = append $own . }}{{ else }}{{ $others = append $others .metadata.name }}{{ end }}
{{- end }}
{{- toJson (dict "own" $own "others" $others) }}
{{- end }}

{{/* The permissions that each role of a controller needs with the given settings, as JSON. Takes the root, the name and the settings. */}}
{{- define "pawl.permissions" -}}
{{- $builtIn := .root.Files.Get (printf "generated/%s/permissions.yaml" .name) | fromYaml }}
{{- $declared := dig .name "declaration" "permissions" $builtIn .root.Values.controllers }}
{{- if and .root.Values.settings.namespace (not $declared.namespaced) }}
{{- fail (printf "controllers.%s is cluster-scoped, so it cannot run with settings.namespace: use settings.selector" .name) }}
{{- end }}
{{- $settings := .settings }}
{{- range $declared.variants }}
{{- $matches := true }}
{{- range $key, $value := .when }}
{{- $chosen := hasKey $settings $key | ternary (get $settings $key) (get $declared.defaults $key) }}
{{- if ne (toString $chosen) $value }}{{ $matches = false }}{{ end }}
{{- end }}
{{- if $matches }}{{ set (deepCopy .) "registrations" ($declared.webhooks | default list) | toJson }}{{ end }}
{{- end }}
{{- end }}

{{/* Every process, as JSON: a worker for each enabled controller, one watcher for them all, and one server for their webhooks. */}}
{{- define "pawl.processes" -}}
{{- $processes := list }}
{{- $watched := deepCopy .Values.settings }}
{{- $watcherRules := list }}
{{- $webhook := dict "component" "webhook" "role" "webhook" "settings" (deepCopy .Values.settings) "rules" list "registrations" list }}
{{- $serving := list }}
{{- $enabled := include "pawl.enabled" . | fromJson }}
{{- range $name, $values := $enabled }}
{{- $own := $values.settings | default dict }}
{{- $rules := include "pawl.permissions" (dict "root" $ "name" $name "settings" $own) | fromJson }}
{{- $settings := mergeOverwrite (deepCopy $.Values.settings) $own (dict "controllers" $name) }}
{{- $pod := mergeOverwrite (deepCopy $.Values.worker) ($values.worker | default dict) }}
{{- $processes = append $processes (dict "component" $name "role" "worker" "settings" $settings "rules" $rules.worker "pod" $pod) }}
{{- $watched = mergeOverwrite $watched $own }}
{{- $watcherRules = concat $watcherRules $rules.watcher }}
{{- if $rules.registrations }}
{{- $serving = append $serving $name }}
{{- $_ := set $webhook "settings" (mergeOverwrite $webhook.settings $own (dict "controllers" (join "," $serving))) }}
{{- $_ := set $webhook "rules" (concat $webhook.rules $rules.webhook | uniq) }}
{{- $_ := set $webhook "registrations" (concat $webhook.registrations $rules.registrations) }}
{{- end }}
{{- end }}
{{- if $enabled }}
{{- $_ := set $watched "controllers" (keys $enabled | sortAlpha | join ",") }}
{{- $processes = append $processes (dict "component" "watcher" "role" "watcher" "settings" $watched "rules" (uniq $watcherRules) "pod" .Values.watcher) }}
{{- end }}
{{- if and $serving (not (dig "certManager" nil (.Values.webhook | default dict))) }}
{{- fail "the chart's defaults for webhook are missing: upgrade with --reset-then-reuse-values in place of --reuse-values" }}
{{- end }}
{{- if and $serving .Values.webhook.enabled }}
{{- $name := printf "%s-webhook" .Release.Name }}
{{- $_ := set $webhook "pod" .Values.webhook }}
{{- $_ := set $webhook "service" (replace "." "-" $name) }}
{{- $_ := set $webhook "configuration" (printf "%s.%s" .Release.Namespace $name) }}
{{- /* cert-manager gets a Secret of its own, because Helm deletes the other when you switch to cert-manager. */}}
{{- $_ := set $webhook "secret" (printf "%s%s" $name (ternary "-tls" "" .Values.webhook.certManager.enabled)) }}
{{- $processes = append $processes $webhook }}
{{- end }}
{{- range $processes }}{{ $_ := set . "name" (printf "%s-%s" $.Release.Name .component) }}{{ end }}
{{- toJson $processes }}
{{- end }}

{{/* The metadata of a process's namespaced objects. Takes the root and the process. */}}
{{- define "pawl.metadata" -}}
name: {{ .process.name }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "pawl.labels" .root | nindent 2 }}
  app.kubernetes.io/component: {{ .process.component }}
{{- end }}

{{- define "pawl.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}{{ with .Values.image.digest }}@{{ . }}{{ end }}
{{- end }}

{{/* A process's grace period in seconds. Its steps get shutdownGrace to finish, and Pawl then needs a moment to stop. */}}
{{- define "pawl.gracePeriod" -}}
{{- $seconds := dig "terminationGracePeriodSeconds" 30 .pod }}
{{- with .settings.shutdownGrace }}
{{- $units := dict "ms" 0.001 "s" 1 "m" 60 "h" 3600 "d" 86400 }}
{{- $needed := 5 }}
{{- range regexFindAll "[0-9.]+[a-z]+" . -1 }}
{{- $needed = addf $needed (mulf (regexFind "[0-9.]+" .) (get $units (regexFind "[a-z]+" .))) }}
{{- end }}
{{- $seconds = maxf $seconds (ceil $needed) }}
{{- end }}
{{- int64 $seconds }}
{{- end }}

{{/* A pod's resources, with a memory limit that follows the request unless a limit is given. */}}
{{- define "pawl.resources" -}}
{{- $resources := deepCopy (.resources | default dict) }}
{{- $request := get ($resources.requests | default dict) "memory" | toString }}
{{- $limits := $resources.limits | default dict }}
{{- if and $request .memoryLimitFactor (not $limits.memory) }}
{{- $number := regexFind "^[0-9.]+" $request }}
{{- $_ := set $limits "memory" (printf "%d%s" (mulf $number .memoryLimitFactor | ceil | int64) (trimPrefix $number $request)) }}
{{- $_ := set $resources "limits" $limits }}
{{- end }}
{{- toYaml $resources }}
{{- end }}

{{- define "pawl.temporalEnv" -}}
- { name: TEMPORAL_ADDRESS, value: {{ .address | quote }} }
- { name: TEMPORAL_NAMESPACE, value: {{ .namespace | quote }} }
{{- if or .tls.enabled .tls.caSecretName .tls.clientSecretName .tls.serverName .apiKey.secretName }}
- { name: TEMPORAL_TLS, value: 'true' }
{{- end }}
{{- with .tls.serverName }}
- { name: TEMPORAL_TLS_SERVER_NAME, value: {{ quote . }} }
{{- end }}
{{- if .tls.caSecretName }}
- { name: TEMPORAL_TLS_SERVER_CA_CERT_PATH, value: /etc/pawl/temporal-ca/ca.crt }
{{- end }}
{{- if .tls.clientSecretName }}
- { name: TEMPORAL_TLS_CLIENT_CERT_PATH, value: /etc/pawl/temporal-client/tls.crt }
- { name: TEMPORAL_TLS_CLIENT_KEY_PATH, value: /etc/pawl/temporal-client/tls.key }
{{- end }}
{{- if .apiKey.secretName }}
- { name: TEMPORAL_API_KEY_PATH, value: {{ printf "/etc/pawl/temporal-api-key/%s" .apiKey.key | quote }} }
{{- end }}
{{- end }}
