# Written by "npm run build".
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: configrevisions.cloud.pawl.dev
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
spec:
  group: cloud.pawl.dev
  scope: Cluster
  names:
    kind: ConfigRevision
    listKind: ConfigRevisionList
    plural: configrevisions
    singular: configrevision
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Disk
          type: string
          jsonPath: .spec.diskType
        - name: Audit
          type: string
          jsonPath: .spec.auditImage
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: One fixed version of the images and configuration that Clusters run with.
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              x-kubernetes-validations:
                - rule: self == oldSelf
                  message: "cannot be changed: create another ConfigRevision"
              properties:
                images:
                  type: object
                  properties:
                    pd:
                      type: string
                      minLength: 1
                      maxLength: 253
                      pattern: ^([\w.-]+(:[0-9]+)?\/)?[\w.-]+(\/[\w.-]+)*$
                      description: Without a tag. The default is pingcap/pd.
                    tikv:
                      type: string
                      minLength: 1
                      maxLength: 253
                      pattern: ^([\w.-]+(:[0-9]+)?\/)?[\w.-]+(\/[\w.-]+)*$
                      description: Without a tag. The default is pingcap/tikv.
                    tidb:
                      type: string
                      minLength: 1
                      maxLength: 253
                      pattern: ^([\w.-]+(:[0-9]+)?\/)?[\w.-]+(\/[\w.-]+)*$
                      description: Without a tag. The default is pingcap/tidb.
                    br:
                      type: string
                      minLength: 1
                      maxLength: 253
                      pattern: ^([\w.-]+(:[0-9]+)?\/)?[\w.-]+(\/[\w.-]+)*$
                      description: Without a tag. The default is pingcap/br.
                config:
                  type: object
                  properties:
                    pd:
                      type: string
                      maxLength: 65536
                      description: TOML.
                    tikv:
                      type: string
                      maxLength: 65536
                      description: TOML.
                    tidb:
                      type: string
                      maxLength: 65536
                      description: TOML.
                auditImage:
                  type: string
                  minLength: 1
                  maxLength: 253
                  pattern: ^([\w.-]+(:[0-9]+)?\/)?[\w.-]+(\/[\w.-]+)*$
                  description: The audit sidecar, without a tag.
                diskType:
                  type: string
                  minLength: 1
                  maxLength: 63
                  description: The default is gp3 on EKS and pd-ssd on GKE.
              default: {}
