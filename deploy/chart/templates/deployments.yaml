{{- $temporalSecrets := dict "temporal-ca" .Values.temporal.tls.caSecretName "temporal-client" .Values.temporal.tls.clientSecretName "temporal-api-key" .Values.temporal.apiKey.secretName }}
{{- $spread := list }}
{{- range list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
{{- $spread = append $spread (dict "maxSkew" 1 "topologyKey" . "whenUnsatisfiable" "ScheduleAnyway") }}
{{- end }}
{{- range include "pawl.processes" . | fromJsonArray }}
{{- $metadata := include "pawl.metadata" (dict "root" $ "process" .) }}
{{- /* Webhooks do not use Temporal, so their pods get none of its credentials. */}}
{{- $secrets := eq .role "webhook" | ternary dict $temporalSecrets }}
{{- $selector := printf "%s\napp.kubernetes.io/component: %s" (include "pawl.selector" $) .component }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- $metadata | nindent 2 }}
data:
  pawl.yaml: {{ toYaml .settings | quote }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- $metadata | nindent 2 }}
spec:
  replicas: {{ .pod.replicas }}
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (fromYaml $selector) (.pod.podLabels | default dict) | toYaml | nindent 8 }}
      annotations:
        {{- /* Settings are read once, so a change to them has to restart the pods. */}}
        pawl.dev/settings-checksum: {{ toYaml .settings | sha256sum | quote }}
        {{- with .pod.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: {{ .name }}
      {{- /* A Service named pawl or temporal would otherwise add variables that look like settings. */}}
      enableServiceLinks: false
      securityContext: {{- toYaml $.Values.podSecurityContext | nindent 8 }}
      terminationGracePeriodSeconds: {{ include "pawl.gracePeriod" . }}
      {{- with pick .pod "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      {{- with $.Values.image.pullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with dig "topologySpreadConstraints" $spread .pod }}
      topologySpreadConstraints:
        {{- range . }}
        - {{ merge (deepCopy .) (hasKey . "labelSelector" | ternary dict (dict "labelSelector" (dict "matchLabels" (fromYaml $selector)))) | toJson }}
        {{- end }}
      {{- end }}
      containers:
        - name: {{ .role }}
          image: {{ include "pawl.image" $ | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          {{- $container := $.Files.Get "container.yaml" | fromYaml }}
          args:
            - {{ .role }}
            - --config=/etc/pawl/settings/pawl.yaml
            - --listen=:8080
            {{- if eq .role "webhook" }}
            {{- $_ := set $container "ports" (append $container.ports (dict "name" "webhook" "containerPort" 9443)) }}
            - --admission-listen=:9443
            - --admission-secret={{ $.Release.Namespace }}/{{ .secret }}
            {{- if not .pod.certManager.enabled }}
            - --admission-configuration={{ .configuration }}
            {{- end }}
            {{- end }}
          env:
            {{- include "pawl.temporalEnv" $.Values.temporal | nindent 12 }}
            {{- with $.Values.load }}
            - { name: PAWL_LOAD, value: {{ join "," . | quote }} }
            {{- end }}
            {{- with .pod.env }}{{ toYaml . | nindent 12 }}{{ end }}
          {{- with .pod.envFrom }}
          envFrom: {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- toYaml $container | nindent 10 }}
          resources: {{- include "pawl.resources" .pod | nindent 12 }}
          volumeMounts:
            - { name: settings, mountPath: /etc/pawl/settings, readOnly: true }
            {{- range $volume, $secret := $secrets }}
            {{- if $secret }}
            - { name: {{ $volume }}, mountPath: /etc/pawl/{{ $volume }}, readOnly: true }
            {{- end }}
            {{- end }}
            {{- with .pod.volumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: settings
          configMap: { name: {{ .name }} }
        {{- range $volume, $secret := $secrets }}
        {{- if $secret }}
        - name: {{ $volume }}
          secret:
            secretName: {{ quote $secret }}
            {{- if eq $volume "temporal-api-key" }}
            items: [{ key: {{ quote $.Values.temporal.apiKey.key }}, path: {{ quote $.Values.temporal.apiKey.key }} }]
            {{- end }}
        {{- end }}
        {{- end }}
        {{- with .pod.volumes }}{{ toYaml . | nindent 8 }}{{ end }}
{{- if $.Values.disruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- $metadata | nindent 2 }}
spec:
  maxUnavailable: 1
  {{- /* Every pod is unready while Temporal is down, and that must not hold up a drain. */}}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- $selector | nindent 6 }}
{{- end }}
{{- end }}
