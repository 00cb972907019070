{{- /* What the webhook's Deployment needs besides the objects of every process. */}}
{{- range include "pawl.processes" . | fromJsonArray }}
{{- if eq .role "webhook" }}
{{- $name := .name }}
{{- $namespace := $.Release.Namespace }}
{{- $metadata := include "pawl.metadata" (dict "root" $ "process" .) }}
{{- $labels := (fromYaml $metadata).labels }}
{{- $certManager := $.Values.webhook.certManager }}
{{- $grants := dict "Role" (dict "apiGroups" (list "") "resources" (list "secrets") "resourceNames" (list .secret) "verbs" (list "get")) }}
{{- if $certManager.enabled }}
{{- if not $certManager.issuerRef }}
{{- /* The certificate has an authority of its own, so that renewing it changes nothing that the API server trusts. */}}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- merge (dict "name" (printf "%s-root" $name)) (fromYaml $metadata) | toYaml | nindent 2 }}
spec: { selfSigned: {} }
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- merge (dict "name" (printf "%s-ca" $name)) (fromYaml $metadata) | toYaml | nindent 2 }}
spec:
  isCA: true
  commonName: pawl-webhook-ca
  secretName: {{ $name }}-ca
  duration: 87600h
  privateKey: { rotationPolicy: Never }
  issuerRef: { name: {{ $name }}-root }
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- $metadata | nindent 2 }}
spec:
  ca: { secretName: {{ $name }}-ca }
{{- end }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- $metadata | nindent 2 }}
spec:
  secretName: {{ .secret }}
  dnsNames: [{{ .service }}.{{ $namespace }}.svc]
  issuerRef: {{ $certManager.issuerRef | default (dict "name" $name) | toJson }}
{{- else }}
{{- $_ := set $grants.Role "verbs" (list "get" "patch") }}
{{- $_ := set $grants "ClusterRole" (dict "apiGroups" (list "admissionregistration.k8s.io") "resources" (list "validatingwebhookconfigurations") "resourceNames" (list .configuration) "verbs" (list "get" "patch")) }}
{{- /* Pawl fills it in. It exists beforehand so that the role can name it, and need not allow creating Secrets. */}}
---
apiVersion: v1
kind: Secret
metadata: {{- $metadata | nindent 2 }}
{{- end }}
{{- range $kind, $rule := $grants }}
{{- $role := dict "name" (printf "pawl:%s:%s:certificate" $namespace $name) "labels" $labels }}
{{- if eq $kind "Role" }}{{ $_ := set $role "namespace" $namespace }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $role | nindent 2 }}
rules: {{- list $rule | toYaml | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $role | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote $role.name }} }
subjects:
  - { kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote $namespace }} }
{{- end }}
---
apiVersion: v1
kind: Service
metadata: {{- merge (dict "name" .service) (fromYaml $metadata) | toYaml | nindent 2 }}
spec:
  selector:
    {{- include "pawl.selector" $ | nindent 4 }}
    app.kubernetes.io/component: {{ .component }}
  ports:
    - { name: https, port: 443, targetPort: webhook }
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ quote .configuration }}
  labels: {{- toYaml $labels | nindent 4 }}
  annotations:
    pawl.dev/cluster-name: {{ $.Values.settings.clusterName | default "" | quote }}
    pawl.dev/namespace: {{ $.Values.settings.namespace | default "" | quote }}
    {{- if $certManager.enabled }}
    cert-manager.io/inject-ca-from: {{ $namespace }}/{{ $name }}
    {{- end }}
{{- $key := "kubernetes.io/metadata.name" }}
{{- $optionalIn := concat (list "kube-system" $namespace) $.Values.webhook.optionalIn | uniq }}
{{- $scope := list }}
{{- with $.Values.settings.namespace }}{{ $scope = list (dict "key" $key "operator" "In" "values" (list (toString .))) }}{{ end }}
{{- $service := dict "namespace" $namespace "name" .service }}
{{- /* Each webhook is registered twice, because a failure policy cannot depend on the namespace. */}}
webhooks:
  {{- range .registrations }}
  {{- $required := merge (dict "failurePolicy" "Fail" "clientConfig" (dict "service" (merge (dict "path" .path) $service))) .webhook }}
  {{- if .namespaced }}
  {{- $_ := set $required "namespaceSelector" (dict "matchExpressions" (prepend $scope (dict "key" $key "operator" "NotIn" "values" $optionalIn))) }}
  {{- end }}
  - {{ toJson $required }}
  {{- if .namespaced }}
  {{- $optional := dict "name" (printf "optional.%s" .webhook.name) "failurePolicy" "Ignore" "clientConfig" (dict "service" (merge (dict "path" (printf "%s/optional" .path)) $service)) }}
  {{- $_ := set $optional "namespaceSelector" (dict "matchExpressions" (prepend $scope (dict "key" $key "operator" "In" "values" $optionalIn))) }}
  - {{ merge $optional .webhook | toJson }}
  {{- end }}
  {{- end }}
{{- end }}
{{- end }}
