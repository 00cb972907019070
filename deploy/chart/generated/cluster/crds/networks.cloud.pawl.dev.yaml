# Written by "npm run build".
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: networks.cloud.pawl.dev
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
spec:
  group: cloud.pawl.dev
  scope: Namespaced
  names:
    kind: Network
    listKind: NetworkList
    plural: networks
    singular: network
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Provider
          type: string
          jsonPath: .spec.provider
        - name: Cluster
          type: string
          jsonPath: .spec.name
        - name: Region
          type: string
          jsonPath: .spec.region
        - name: Phase
          type: string
          jsonPath: .status.phase
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: A data plane that the Clusters of a namespace share, and that may hibernate.
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              required:
                - provider
              description: The Kubernetes cluster that runs TiDB.
              x-kubernetes-validations:
                - rule: has(self.name) == (self.provider != 'kubernetes')
                  message: is required for providers eks and gke, and only for them
                  fieldPath: .name
                - rule: has(self.region) == (self.provider != 'kubernetes')
                  message: is required for providers eks and gke, and only for them
                  fieldPath: .region
                - rule: has(self.accountRef) == (self.provider != 'kubernetes')
                  message: is required for providers eks and gke, and only for them
                  fieldPath: .accountRef
                - rule: has(self.zones) == (self.provider != 'kubernetes')
                  message: is required for providers eks and gke, and only for them
                  fieldPath: .zones
                - rule: self.provider != 'eks' || !has(self.zones) || self.zones.all(z, has(z.subnetId))
                  message: each needs a subnetId on EKS
                  fieldPath: .zones
                - rule: self.provider == 'kubernetes' || !has(self.kubeconfigSecretRef)
                  message: is only for provider kubernetes
                  fieldPath: .kubeconfigSecretRef
                - rule: self == oldSelf
                  message: cannot be changed
              properties:
                provider:
                  type: string
                  enum:
                    - eks
                    - gke
                    - kubernetes
                name:
                  type: string
                  minLength: 1
                  maxLength: 100
                  pattern: ^[0-9A-Za-z][-\w]*$
                  description: The EKS or GKE cluster.
                region:
                  type: string
                  minLength: 1
                  maxLength: 63
                  pattern: ^[a-z][-a-z0-9]*[a-z0-9]$
                  description: Its region, or on GKE its location.
                accountRef:
                  type: object
                  required:
                    - name
                  properties:
                    name:
                      type: string
                      minLength: 1
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                zones:
                  minItems: 1
                  maxItems: 8
                  type: array
                  items:
                    type: object
                    required:
                      - name
                    properties:
                      name:
                        type: string
                        minLength: 1
                        maxLength: 63
                      subnetId:
                        type: string
                        minLength: 1
                        maxLength: 63
                        description: For EKS.
                  description: Each gets a node pool for each component that has a machineType.
                  x-kubernetes-validations:
                    - rule: self.all(a, self.exists_one(b, a.name == b.name))
                      message: must not name a zone twice
                kubeconfigSecretRef:
                  type: object
                  required:
                    - name
                    - key
                  description: "For provider kubernetes: a Secret in this namespace. Without it, the cluster that Pawl runs in."
                  properties:
                    name:
                      type: string
                      minLength: 1
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    key:
                      type: string
                      minLength: 1
                      maxLength: 253
            status:
              type: object
              properties:
                phase:
                  type: string
                  enum:
                    - ""
                    - Creating
                    - Normal
                    - Hibernating
                    - Hibernated
                    - WakeUp
                    - PendingDelete
                  description: Set by whoever owns the infrastructure. Empty is Normal.
          required:
            - spec
