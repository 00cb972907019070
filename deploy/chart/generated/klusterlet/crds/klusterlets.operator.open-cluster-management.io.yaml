# Written by "npm run build".
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: klusterlets.operator.open-cluster-management.io
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
spec:
  group: operator.open-cluster-management.io
  scope: Cluster
  names:
    kind: Klusterlet
    listKind: KlusterletList
    plural: klusterlets
    singular: klusterlet
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Applied
          type: string
          jsonPath: .status.conditions[?(@.type=="Applied")].status
        - name: Available
          type: string
          jsonPath: .status.conditions[?(@.type=="Available")].status
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
      schema:
        openAPIV3Schema:
          type: object
          description: Installs the agents that connect this cluster to an Open Cluster Management hub.
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                namespace:
                  description: Where the agents run, or if they are hosted, where their accounts are. The default is open-cluster-management-agent.
                  maxLength: 57
                  pattern: ^open-cluster-management-[-a-z0-9]*[a-z0-9]$
                  type: string
                clusterName:
                  description: This cluster’s name on the hub. Without one, the agent picks it.
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  type: string
                deployOption:
                  type: object
                  properties:
                    mode:
                      description: Default or Singleton; or to manage another cluster, Hosted or SingletonHosted.
                      type: string
                registrationImagePullSpec:
                  description: The registration agent’s image, in the Default and Hosted modes.
                  type: string
                workImagePullSpec:
                  description: The work agent’s image, in the Default and Hosted modes.
                  type: string
                imagePullSpec:
                  description: The agent’s image, in the Singleton modes.
                  type: string
                externalServerURLs:
                  type: array
                  items:
                    type: object
                    required:
                      - url
                    properties:
                      url:
                        type: string
                      caBundle:
                        type: string
                nodePlacement:
                  type: object
                  properties:
                    nodeSelector:
                      type: object
                      additionalProperties:
                        type: string
                    tolerations:
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                priorityClassName:
                  type: string
                hubApiServerHostAlias:
                  type: object
                  required:
                    - ip
                    - hostname
                  properties:
                    ip:
                      type: string
                    hostname:
                      type: string
                resourceRequirement:
                  type: object
                  properties:
                    type:
                      type: string
                      enum:
                        - Default
                        - BestEffort
                        - ResourceRequirement
                      default: Default
                    resourceRequirements:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                registrationConfiguration:
                  type: object
                  properties:
                    kubeAPIQPS:
                      format: int32
                      default: 50
                      type: integer
                    kubeAPIBurst:
                      format: int32
                      default: 100
                      type: integer
                    featureGates:
                      type: array
                      items:
                        type: object
                        required:
                          - feature
                        properties:
                          feature:
                            type: string
                          mode:
                            type: string
                            enum:
                              - Enable
                              - Disable
                            default: Disable
                    clientCertExpirationSeconds:
                      format: int32
                      type: integer
                    clusterAnnotations:
                      type: object
                      additionalProperties:
                        type: string
                    clusterLabels:
                      type: object
                      additionalProperties:
                        type: string
                    clusterClaimConfiguration:
                      type: object
                      properties:
                        maxCustomClusterClaims:
                          format: int32
                          default: 20
                          type: integer
                        reservedClusterClaimSuffixes:
                          type: array
                          items:
                            type: string
                    registrationDriver:
                      type: object
                      properties:
                        authType:
                          description: csr, awsirsa or grpc. The default is csr.
                          type: string
                        awsIrsa:
                          type: object
                          properties:
                            hubClusterArn:
                              description: The hub’s EKS cluster.
                              type: string
                            managedClusterArn:
                              description: The EKS cluster that joins the hub.
                              type: string
                    addOnKubeClientRegistrationDriver:
                      type: object
                      properties:
                        authType:
                          enum:
                            - csr
                            - token
                          type: string
                        token:
                          type: object
                          properties:
                            expirationSeconds:
                              type: integer
                    bootstrapKubeConfigs:
                      type: object
                      properties:
                        type:
                          description: LocalSecrets, with the gate MultipleHubs.
                          type: string
                        localSecretsConfig:
                          type: object
                          properties:
                            kubeConfigSecrets:
                              type: array
                              items:
                                type: object
                                properties:
                                  name:
                                    type: string
                              description: A bootstrap Secret for each hub, in order of preference.
                            hubConnectionTimeoutSeconds:
                              format: int32
                              description: How long a hub may be unreachable before the agent picks again.
                              default: 600
                              minimum: 180
                              type: integer
                workConfiguration:
                  type: object
                  properties:
                    kubeAPIQPS:
                      format: int32
                      default: 50
                      type: integer
                    kubeAPIBurst:
                      format: int32
                      default: 100
                      type: integer
                    hubKubeAPIQPS:
                      format: int32
                      default: 50
                      type: integer
                    hubKubeAPIBurst:
                      format: int32
                      default: 100
                      type: integer
                    featureGates:
                      type: array
                      items:
                        type: object
                        required:
                          - feature
                        properties:
                          feature:
                            type: string
                          mode:
                            type: string
                            enum:
                              - Enable
                              - Disable
                            default: Disable
                    statusSyncInterval:
                      pattern: ^([0-9]+(s|m|h))+$
                      description: How often the work agent reports to the hub.
                      type: string
                    appliedManifestWorkEvictionGracePeriod:
                      pattern: ^([0-9]+(s|m|h))+$
                      description: How long work outlives its source on the hub.
                      type: string
            status:
              type: object
              default: {}
              properties:
                generations:
                  type: array
                  items:
                    type: object
                    properties:
                      group:
                        type: string
                      version:
                        type: string
                      resource:
                        type: string
                      namespace:
                        type: string
                      name:
                        type: string
                      lastGeneration:
                        type: integer
                        format: int64
                relatedResources:
                  type: array
                  items:
                    type: object
                    properties:
                      group:
                        type: string
                      version:
                        type: string
                      resource:
                        type: string
                      namespace:
                        type: string
                      name:
                        type: string
                observedGeneration:
                  type: integer
                  format: int64
                  default: -1
                  description: The generation that the conditions describe.
                conditions:
                  type: array
                  description: Ready, and while it is False either Reconciling or Stalled.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                  items:
                    type: object
                    required:
                      - type
                      - status
                    properties:
                      type:
                        type: string
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                      reason:
                        type: string
                      message:
                        type: string
                      observedGeneration:
                        type: integer
                        format: int64
                      lastTransitionTime:
                        type: string
                        format: date-time
