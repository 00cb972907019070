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
        - name: Resource
          type: string
          jsonPath: .spec.name
        - name: By
          type: string
          jsonPath: .spec.by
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
          description: Stops Pawl from changing a virtual resource, for as long as this object exists.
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
                - kind
              properties:
                kind:
                  type: string
                  pattern: ^[A-Za-z][A-Za-z0-9]*$
                  description: A virtual kind, as "pawl get" shows it. Other kinds take an annotation.
                  maxLength: 63
                name:
                  type: string
                  description: The resource. Leave it out to cover every resource of the kind.
                  maxLength: 1024
                by:
                  type: string
                  description: Who suspended it.
                  maxLength: 1024
                reason:
                  type: string
                  description: Why.
                  maxLength: 1024
          required:
            - spec
