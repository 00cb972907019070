# Written by "npm run build".
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: accounts.cloud.pawl.dev
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
spec:
  group: cloud.pawl.dev
  scope: Cluster
  names:
    kind: Account
    listKind: AccountList
    plural: accounts
    singular: account
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: AWS
          type: string
          jsonPath: .spec.aws.accountId
        - name: GCP
          type: string
          jsonPath: .spec.gcp.projectId
        - name: Namespaces
          type: string
          jsonPath: .spec.allowedNamespaces
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: An AWS account or a Google project, and who may use it.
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
                - allowedNamespaces
              x-kubernetes-validations:
                - rule: has(self.aws) != has(self.gcp)
                  message: must have exactly one of aws and gcp
                - rule: "(has(self.aws) && has(self.aws.accountId)) ? (has(oldSelf.aws) && has(oldSelf.aws.accountId)) && self.aws.accountId == oldSelf.aws.accountId : !(has(oldSelf.aws) && has(oldSelf.aws.accountId))"
                  message: cannot be changed
                  fieldPath: .aws.accountId
                - rule: "(has(self.aws) && has(self.aws.partition)) ? (has(oldSelf.aws) && has(oldSelf.aws.partition)) && self.aws.partition == oldSelf.aws.partition : !(has(oldSelf.aws) && has(oldSelf.aws.partition))"
                  message: cannot be changed
                  fieldPath: .aws.partition
                - rule: "(has(self.gcp) && has(self.gcp.projectId)) ? (has(oldSelf.gcp) && has(oldSelf.gcp.projectId)) && self.gcp.projectId == oldSelf.gcp.projectId : !(has(oldSelf.gcp) && has(oldSelf.gcp.projectId))"
                  message: cannot be changed
                  fieldPath: .gcp.projectId
              properties:
                aws:
                  type: object
                  required:
                    - accountId
                    - roleName
                  properties:
                    accountId:
                      type: string
                      minLength: 1
                      maxLength: 12
                      pattern: ^[0-9]{12}$
                    partition:
                      default: aws
                      type: string
                      minLength: 1
                      maxLength: 20
                      pattern: ^aws[-a-z]*$
                    roleName:
                      type: string
                      minLength: 1
                      maxLength: 253
                      pattern: ^[\w+=,.@/-]+$
                      description: The role that workers assume.
                    readOnlyRoleName:
                      type: string
                      minLength: 1
                      maxLength: 253
                      pattern: ^[\w+=,.@/-]+$
                      description: The role that "pawl dry-run" assumes.
                    externalId:
                      type: string
                      minLength: 2
                      maxLength: 1224
                      pattern: ^[\w+=,.@:/-]+$
                    nodeRoleArn:
                      type: string
                      minLength: 1
                      maxLength: 2048
                      pattern: "^arn:"
                      description: The role of the nodes in node groups.
                    nodeGroupQuota:
                      type: integer
                      minimum: 1
                      description: Its quota of node groups in each EKS cluster.
                gcp:
                  type: object
                  required:
                    - projectId
                  properties:
                    projectId:
                      type: string
                      minLength: 1
                      maxLength: 100
                      pattern: ^[a-z0-9][-a-z0-9.:]*[a-z0-9]$
                    providerConfigName:
                      type: string
                      minLength: 1
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      description: Crossplane’s ProviderConfig. The default is "default".
                    nodeServiceAccount:
                      type: string
                      minLength: 1
                      maxLength: 253
                      description: The service account of the nodes in new node pools.
                allowedNamespaces:
                  type: array
                  items:
                    type: string
                    minLength: 1
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                  description: The namespaces whose Clusters may use this Account.
          required:
            - spec
