# Pawl publishes no image: build the Dockerfile, push it, and name it here. The tag defaults to the chart's appVersion.
image:
  repository: pawl
  tag: ''
  # Such as sha256:1f2e…. It pins the image, whatever the tag points to.
  digest: ''
  pullPolicy: IfNotPresent
  pullSecrets: []

temporal:
  address: temporal-frontend.temporal:7233
  namespace: default
  # A Secret that holds an API key, which also switches TLS on.
  apiKey:
    secretName: ''
    key: apiKey
  tls:
    # Setting any of the three values below also switches TLS on.
    enabled: false
    # A Secret with ca.crt. By default, the public certificate authorities are trusted.
    caSecretName: ''
    # A Secret with tls.crt and tls.key, for mutual TLS.
    clientSecretName: ''
    serverName: ''

# Settings for every process, such as clusterName, selector or logLevel.
settings: {}

# With settings.namespace, Pawl's rights on namespaced kinds cover only that namespace. This grants them in all.
clusterWideRoles: false

# No controller runs until it is enabled here. For example:
#
#   klusterlet:
#     enabled: true
#     installCrds: false # leaves the CRD to the project that it comes from
#     settings: { klusterletHubResync: 10m }
#     worker: { replicas: 1 } # overrides "worker" below
#
# The Suspension CRD is installed too, unless every enabled controller has installCrds: false.
controllers: {}

# Modules in the image that hold controllers of your own. "pawl manifests --helm-values" prints this, and each such
# controller's entry under "controllers".
load: []

# One Deployment and service account for each enabled controller.
worker:
  replicas: 2
  resources:
    requests: { cpu: 500m, memory: 384Mi }
  # Unless resources has a memory limit, the limit is this many times the request. 0 sets none.
  memoryLimitFactor: 4
  # For IRSA, eks.amazonaws.com/role-arn; for Workload Identity, iam.gke.io/gcp-service-account.
  serviceAccountAnnotations: {}
  # The chart raises it to 5 s above the shutdownGrace setting.
  terminationGracePeriodSeconds: 30
  # Also: env, envFrom, volumes, volumeMounts, podAnnotations, podLabels, nodeSelector, tolerations, affinity
  # and priorityClassName, as in a pod.
  #
  # Replicas prefer different zones and nodes. topologySpreadConstraints replaces that, and a constraint with no
  # labelSelector selects the Deployment's own pods.

# One Deployment that watches for all enabled controllers, with read-only permissions. It takes the same keys as "worker".
watcher:
  replicas: 1
  resources:
    requests: { cpu: 100m, memory: 256Mi }
  memoryLimitFactor: 4
  serviceAccountAnnotations: {}
  terminationGracePeriodSeconds: 30

# One Deployment that serves the enabled controllers' admission webhooks, if they have any. It takes the same keys as
# "worker", and these.
webhook:
  enabled: true
  replicas: 2
  resources:
    requests: { cpu: 100m, memory: 192Mi }
  memoryLimitFactor: 4
  serviceAccountAnnotations: {}
  terminationGracePeriodSeconds: 30
  # While no replica answers, the API server refuses the requests that a webhook covers, except in kube-system, the
  # release's namespace and these namespaces.
  optionalIn: []
  # By default, Pawl issues its own certificate and renews it.
  certManager:
    enabled: false
    # Such as { kind: ClusterIssuer, name: internal }. It must put its authority in ca.crt. By default the chart
    # creates a self-signed authority.
    issuerRef: {}

# OpenShift picks the ids itself, so there set runAsUser, runAsGroup and fsGroup to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000
  seccompProfile: { type: RuntimeDefault }

# Lets a node drain evict one pod of each Deployment at a time.
disruptionBudget:
  enabled: true

# serviceMonitor and alertRules need the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  labels: {}
alertRules:
  enabled: false
  labels: {}
  # Where your on-call engineers can read docs/runbook.md. Each alert links to its section there.
  runbookUrl: ''
