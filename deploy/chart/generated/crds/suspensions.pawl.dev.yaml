# Written by "npm run build".
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: suspensions.pawl.dev
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
spec:
  group: pawl.dev
  scope: Cluster
  names:
    kind: Suspension
    listKind: SuspensionList
    plural: suspensions
    singular: suspension
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Kind
          type: string
          jsonPath: .spec.kind
        - name: Namespace
          type: string
          jsonPath: .spec.namespace
        - name: Resource
          type: string
          jsonPath: .spec.name
        - name: By
          type: string
          jsonPath: .spec.by
        - name: Until
          type: string
          jsonPath: .spec.until
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Reason
          type: string
          jsonPath: .spec.reason
          priority: 1
      schema:
        openAPIV3Schema:
          type: object
          description: Stops Pawl from changing the resources that match every field given. With none given, it stops everything.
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
                kind:
                  type: string
                  pattern: ^[A-Za-z][A-Za-z0-9]*$
                  description: Only this kind, as "pawl get" shows it.
                  maxLength: 63
                namespace:
                  type: string
                  description: Only resources in this namespace.
                  maxLength: 63
                name:
                  type: string
                  description: Only resources of this name.
                  maxLength: 1024
                labels:
                  type: object
                  description: Only resources that have all of these labels.
                  additionalProperties:
                    type: string
                until:
                  type: string
                  format: date-time
                  description: When it stops counting. Without this, it lasts until it is deleted.
                by:
                  type: string
                  description: Who suspended it.
                  maxLength: 1024
                reason:
                  type: string
                  description: Why.
                  maxLength: 1024
              default: {}
