# Written by "npm run build".
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusters.cloud.pawl.dev
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
spec:
  group: cloud.pawl.dev
  scope: Namespaced
  names:
    kind: Cluster
    listKind: ClusterList
    plural: clusters
    singular: cluster
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Phase
          type: string
          jsonPath: .status.phase
        - name: Version
          type: string
          jsonPath: .status.db.version
        - name: Endpoint
          type: string
          jsonPath: .status.endpoint
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Degraded
          type: string
          jsonPath: .status.conditions[?(@.type=="Degraded")].status
        - name: Backup
          type: date
          jsonPath: .status.backup.lastGood.time
        - name: Synced
          type: string
          jsonPath: .status.conditions[?(@.type=="Synced")].status
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Synced")].reason
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Synced")].message
          priority: 1
      schema:
        openAPIV3Schema:
          type: object
          description: A managed TiDB cluster, with its node pools, storage, credentials and load balancer.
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
                paused:
                  default: false
                  description: Nothing is written while this is true, even during deletion.
                  type: boolean
                deletionProtection:
                  default: false
                  description: A deleted Cluster loses nothing while this is true.
                  type: boolean
                configRevisionRef:
                  type: object
                  properties:
                    name:
                      type: string
                      minLength: 1
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      description: A ConfigRevision.
                networkName:
                  type: string
                  minLength: 1
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                  description: A Network in this namespace, which names the data plane.
                kubernetes:
                  type: object
                  required:
                    - provider
                  description: The data plane, for a Cluster with no Network.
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
                version:
                  type: string
                  minLength: 1
                  maxLength: 16
                  pattern: ^v(0|[1-9][0-9]*)(\.(0|[1-9][0-9]*)){2}$
                  description: Of TiDB, such as v8.5.2.
                  x-kubernetes-validations:
                    - rule: "!self.matches('^v([0-5][.]|6[.][0-4][.]|6[.]5[.]0$)') || (oldSelf.hasValue() && oldSelf.value() == self)"
                      optionalOldSelf: true
                      message: must be v6.5.1 or later, since earlier versions leave root with no password
                pd:
                  type: object
                  required:
                    - replicas
                    - cpu
                    - memory
                    - storage
                  x-kubernetes-validations:
                    - rule: has(self.machineType) == has(oldSelf.machineType)
                      message: can be changed, but not added or removed
                      fieldPath: .machineType
                    - rule: has(self.machineType) || !has(self.rootDiskGiB)
                      message: needs machineType
                      fieldPath: .rootDiskGiB
                  properties:
                    replicas:
                      type: integer
                      enum:
                        - 1
                        - 3
                        - 5
                        - 7
                    cpu:
                      minimum: 1
                      maxLength: 10
                      pattern: ^([1-9][0-9]{0,5}m|(0*[1-9][0-9]*(\.[0-9]{1,3})?|0*\.([1-9][0-9]{0,2}|0[1-9][0-9]?|00[1-9])))$
                      anyOf:
                        - type: integer
                        - type: string
                      description: Each pod’s request and limit, such as 4 or 500m.
                      x-kubernetes-int-or-string: true
                    memory:
                      type: string
                      minLength: 1
                      maxLength: 16
                      pattern: ^((0*[1-9][0-9]*(\.[0-9]{1,3})?|0*\.([1-9][0-9]{0,2}|0[1-9][0-9]?|00[1-9]))([MGTP]i?|Ki|k)|[1-9][0-9]{6,})$
                      description: Each pod’s request and limit, such as 8Gi.
                    machineType:
                      type: string
                      minLength: 1
                      maxLength: 63
                      description: Gives the component node pools of its own, of this type.
                    rootDiskGiB:
                      type: integer
                      minimum: 20
                      maximum: 16384
                      description: The size of its nodes’ own disks.
                    storage:
                      type: object
                      required:
                        - size
                      x-kubernetes-validations:
                        - rule: "(has(self.className)) ? (has(oldSelf.className)) && self.className == oldSelf.className : !(has(oldSelf.className))"
                          message: cannot be changed
                          fieldPath: .className
                      properties:
                        size:
                          type: string
                          minLength: 1
                          maxLength: 16
                          pattern: ^((0*[1-9][0-9]*(\.[0-9]{1,3})?|0*\.([1-9][0-9]{0,2}|0[1-9][0-9]?|00[1-9]))([MGTP]i?|Ki|k)|[1-9][0-9]{6,})$
                          description: Of each volume, such as 100Gi.
                        className:
                          type: string
                          minLength: 1
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          description: An existing StorageClass, instead of one of the Cluster’s own.
                        iops:
                          type: integer
                          minimum: 1
                          maximum: 1000000
                          description: Needs the volume-attributes-class flag.
                        throughputMiB:
                          type: integer
                          minimum: 1
                          maximum: 1000000
                          description: Needs the volume-attributes-class flag.
                tikv:
                  type: object
                  required:
                    - replicas
                    - cpu
                    - memory
                    - storage
                  x-kubernetes-validations:
                    - rule: has(self.machineType) == has(oldSelf.machineType)
                      message: can be changed, but not added or removed
                      fieldPath: .machineType
                    - rule: has(self.machineType) || !has(self.rootDiskGiB)
                      message: needs machineType
                      fieldPath: .rootDiskGiB
                  properties:
                    replicas:
                      type: integer
                      minimum: 1
                      maximum: 1000
                    cpu:
                      minimum: 1
                      maxLength: 10
                      pattern: ^([1-9][0-9]{0,5}m|(0*[1-9][0-9]*(\.[0-9]{1,3})?|0*\.([1-9][0-9]{0,2}|0[1-9][0-9]?|00[1-9])))$
                      anyOf:
                        - type: integer
                        - type: string
                      description: Each pod’s request and limit, such as 4 or 500m.
                      x-kubernetes-int-or-string: true
                    memory:
                      type: string
                      minLength: 1
                      maxLength: 16
                      pattern: ^((0*[1-9][0-9]*(\.[0-9]{1,3})?|0*\.([1-9][0-9]{0,2}|0[1-9][0-9]?|00[1-9]))([MGTP]i?|Ki|k)|[1-9][0-9]{6,})$
                      description: Each pod’s request and limit, such as 8Gi.
                    machineType:
                      type: string
                      minLength: 1
                      maxLength: 63
                      description: Gives the component node pools of its own, of this type.
                    rootDiskGiB:
                      type: integer
                      minimum: 20
                      maximum: 16384
                      description: The size of its nodes’ own disks.
                    storage:
                      type: object
                      required:
                        - size
                      x-kubernetes-validations:
                        - rule: "(has(self.className)) ? (has(oldSelf.className)) && self.className == oldSelf.className : !(has(oldSelf.className))"
                          message: cannot be changed
                          fieldPath: .className
                      properties:
                        size:
                          type: string
                          minLength: 1
                          maxLength: 16
                          pattern: ^((0*[1-9][0-9]*(\.[0-9]{1,3})?|0*\.([1-9][0-9]{0,2}|0[1-9][0-9]?|00[1-9]))([MGTP]i?|Ki|k)|[1-9][0-9]{6,})$
                          description: Of each volume, such as 100Gi.
                        className:
                          type: string
                          minLength: 1
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          description: An existing StorageClass, instead of one of the Cluster’s own.
                        iops:
                          type: integer
                          minimum: 1
                          maximum: 1000000
                          description: Needs the volume-attributes-class flag.
                        throughputMiB:
                          type: integer
                          minimum: 1
                          maximum: 1000000
                          description: Needs the volume-attributes-class flag.
                tidb:
                  type: object
                  required:
                    - replicas
                    - cpu
                    - memory
                  x-kubernetes-validations:
                    - rule: has(self.machineType) == has(oldSelf.machineType)
                      message: can be changed, but not added or removed
                      fieldPath: .machineType
                    - rule: has(self.machineType) || !has(self.rootDiskGiB)
                      message: needs machineType
                      fieldPath: .rootDiskGiB
                  properties:
                    replicas:
                      type: integer
                      minimum: 1
                      maximum: 1000
                    cpu:
                      minimum: 1
                      maxLength: 10
                      pattern: ^([1-9][0-9]{0,5}m|(0*[1-9][0-9]*(\.[0-9]{1,3})?|0*\.([1-9][0-9]{0,2}|0[1-9][0-9]?|00[1-9])))$
                      anyOf:
                        - type: integer
                        - type: string
                      description: Each pod’s request and limit, such as 4 or 500m.
                      x-kubernetes-int-or-string: true
                    memory:
                      type: string
                      minLength: 1
                      maxLength: 16
                      pattern: ^((0*[1-9][0-9]*(\.[0-9]{1,3})?|0*\.([1-9][0-9]{0,2}|0[1-9][0-9]?|00[1-9]))([MGTP]i?|Ki|k)|[1-9][0-9]{6,})$
                      description: Each pod’s request and limit, such as 8Gi.
                    machineType:
                      type: string
                      minLength: 1
                      maxLength: 63
                      description: Gives the component node pools of its own, of this type.
                    rootDiskGiB:
                      type: integer
                      minimum: 20
                      maximum: 16384
                      description: The size of its nodes’ own disks.
                encryption:
                  type: object
                  properties:
                    keyId:
                      type: string
                      minLength: 1
                      maxLength: 2048
                      description: The customer’s key, for the cmek flag.
                service:
                  default:
                    type: ClusterIP
                  type: object
                  x-kubernetes-validations:
                    - rule: "(has(self.type)) ? (has(oldSelf.type)) && self.type == oldSelf.type : !(has(oldSelf.type))"
                      message: cannot be changed
                      fieldPath: .type
                    - rule: self.type == 'ClusterIP' || (has(self.allowedCIDRs) && size(self.allowedCIDRs) > 0)
                      message: must list who may reach the load balancer
                      fieldPath: .allowedCIDRs
                  properties:
                    type:
                      default: ClusterIP
                      description: Internal and Public are load balancers.
                      type: string
                      enum:
                        - ClusterIP
                        - Internal
                        - Public
                    allowedCIDRs:
                      description: The IPv4 ranges that may reach the load balancer.
                      x-kubernetes-list-type: set
                      maxItems: 60
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 18
                        pattern: ^[0-9./]+$
                        x-kubernetes-validations:
                          - rule: isCIDR(self) && cidr(self) == cidr(self).masked()
                            message: must be a range with no host bits, such as 10.0.0.0/8
                tokenAuth:
                  default: false
                  description: Lets users log in with tokens signed by a key of the Cluster’s own.
                  type: boolean
                dataRetention:
                  default: Retain
                  description: Whether volumes and the key outlive the Cluster.
                  type: string
                  enum:
                    - Retain
                    - Delete
                backup:
                  type: object
                  required:
                    - location
                  x-kubernetes-validations:
                    - rule: has(self.projectId) == self.location.startsWith('gs:')
                      message: is required for a gs:// location, and only for that
                      fieldPath: .projectId
                    - rule: (has(self.region) || has(self.endpoint)) == self.location.startsWith('s3:')
                      message: an s3:// location needs region or endpoint, and a gs:// location takes neither
                      fieldPath: .region
                  properties:
                    location:
                      type: string
                      minLength: 1
                      maxLength: 512
                      pattern: ^(s3|gs):\/\/[a-z0-9][-a-z0-9._]+[a-z0-9](\/\w[\w.=-]*)*\/?$
                      description: Such as s3://bucket/folder or gs://bucket/folder.
                    region:
                      type: string
                      minLength: 1
                      maxLength: 63
                      pattern: ^[-a-z0-9]+$
                      description: Of an S3 bucket.
                    endpoint:
                      type: string
                      minLength: 1
                      maxLength: 253
                      pattern: ^https?:\/\/[A-Za-z0-9][-A-Za-z0-9.]*(:[0-9]{1,5})?\/?$
                      description: Of a service that is compatible with S3.
                    projectId:
                      type: string
                      minLength: 1
                      maxLength: 100
                      pattern: ^[a-z0-9][-a-z0-9.:]*[a-z0-9]$
                      description: Of a GCS bucket.
                    secretName:
                      type: string
                      minLength: 1
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      description: A Secret in this namespace with access_key and secret_key for S3, or credentials for GCS.
                    schedule:
                      default: 0 0 * * *
                      description: Five cron fields, in UTC. The minute is one number, so backups are at most hourly.
                      type: string
                      minLength: 1
                      maxLength: 100
                      pattern: ^[0-5]?[0-9]( [-0-9A-Za-z*,/]+){4}$
                    keepDays:
                      default: 7
                      description: How far back a restore must be able to go.
                      type: integer
                      minimum: 1
                      maximum: 366
                    pointInTime:
                      default: false
                      description: Also streams every change to the bucket.
                      type: boolean
                restore:
                  type: object
                  required:
                    - location
                  x-kubernetes-validations:
                    - rule: has(self.projectId) == self.location.startsWith('gs:')
                      message: is required for a gs:// location, and only for that
                      fieldPath: .projectId
                    - rule: (has(self.region) || has(self.endpoint)) == self.location.startsWith('s3:')
                      message: an s3:// location needs region or endpoint, and a gs:// location takes neither
                      fieldPath: .region
                    - rule: has(self.passwordSecretName) != (has(self.withoutAccounts) && self.withoutAccounts)
                      message: must name the Secret with the backup’s root password, unless withoutAccounts is true
                      fieldPath: .passwordSecretName
                    - rule: "!has(self.pointInTime) || self.pointInTime.log.startsWith('s3:') == self.location.startsWith('s3:')"
                      message: must be in the same cloud as location
                      fieldPath: .pointInTime.log
                  properties:
                    location:
                      type: string
                      minLength: 1
                      maxLength: 512
                      pattern: ^(s3|gs):\/\/[a-z0-9][-a-z0-9._]+[a-z0-9](\/\w[\w.=-]*)*\/?$
                      description: One backup, as status.backup of its Cluster gives it.
                    region:
                      type: string
                      minLength: 1
                      maxLength: 63
                      pattern: ^[-a-z0-9]+$
                      description: Of an S3 bucket.
                    endpoint:
                      type: string
                      minLength: 1
                      maxLength: 253
                      pattern: ^https?:\/\/[A-Za-z0-9][-A-Za-z0-9.]*(:[0-9]{1,5})?\/?$
                      description: Of a service that is compatible with S3.
                    projectId:
                      type: string
                      minLength: 1
                      maxLength: 100
                      pattern: ^[a-z0-9][-a-z0-9.:]*[a-z0-9]$
                      description: Of a GCS bucket.
                    secretName:
                      type: string
                      minLength: 1
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      description: A Secret in this namespace with access_key and secret_key for S3, or credentials for GCS.
                    pointInTime:
                      type: object
                      required:
                        - log
                        - time
                      properties:
                        log:
                          type: string
                          minLength: 1
                          maxLength: 512
                          pattern: ^(s3|gs):\/\/[a-z0-9][-a-z0-9._]+[a-z0-9](\/\w[\w.=-]*)*\/?$
                          description: As in status.backup.pointInTime.log.
                        time:
                          type: string
                          maxLength: 40
                          format: date-time
                          description: Later than the backup in location.
                    passwordSecretName:
                      type: string
                      minLength: 1
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      description: A Secret in this namespace whose password is root’s in the backup.
                    withoutAccounts:
                      type: boolean
                      description: Leaves out users and privileges, and gives root a new password.
                reuse:
                  type: object
                  required:
                    - name
                    - id
                  description: The deleted Cluster that first made the retained volumes that this one takes.
                  properties:
                    name:
                      type: string
                      minLength: 1
                      maxLength: 40
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    id:
                      type: string
                      minLength: 1
                      maxLength: 8
                      pattern: ^[0-9a-f]{8}$
                tls:
                  type: object
                  x-kubernetes-validations:
                    - rule: "!has(self.secretName) || !has(self.dnsNames)"
                      message: is only for a certificate that Pawl issues, so not with secretName
                      fieldPath: .dnsNames
                  properties:
                    enabled:
                      default: true
                      type: boolean
                    secretName:
                      type: string
                      minLength: 1
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      description: A Secret in this namespace with tls.crt and tls.key.
                    dnsNames:
                      maxItems: 20
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 253
                        pattern: ^(\*\.)?[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      description: More names for the certificate that Pawl issues.
                workloadIdentity:
                  type: object
                  description: Who TiKV and the backup Jobs are in the cloud, for a bucket with no secretName.
                  properties:
                    awsRoleArn:
                      type: string
                      minLength: 1
                      maxLength: 2048
                      pattern: ^arn:aws[-a-z]*:iam::[0-9]{12}:role\/[\w+=,.@/-]+$
                    gcpServiceAccount:
                      type: string
                      minLength: 1
                      maxLength: 253
                      pattern: ^[-a-z0-9.]+@[-a-z0-9.]+$
                imagePullSecrets:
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
                        maxLength: 240
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                  description: Secrets in this namespace, which Pawl copies to the data plane.
              required:
                - version
                - pd
                - tikv
                - tidb
              x-kubernetes-validations:
                - rule: has(self.networkName) != has(self.kubernetes)
                  message: must have exactly one of networkName and kubernetes
                - rule: "!has(self.restore) || !has(self.reuse)"
                  message: must not have both restore and reuse
                - rule: "(has(self.networkName)) ? (has(oldSelf.networkName)) && self.networkName == oldSelf.networkName : !(has(oldSelf.networkName))"
                  message: cannot be changed
                  fieldPath: .networkName
                - rule: "(has(self.kubernetes)) ? (has(oldSelf.kubernetes)) && self.kubernetes == oldSelf.kubernetes : !(has(oldSelf.kubernetes))"
                  message: cannot be changed
                  fieldPath: .kubernetes
                - rule: "(has(self.encryption) && has(self.encryption.keyId)) ? (has(oldSelf.encryption) && has(oldSelf.encryption.keyId)) && self.encryption.keyId == oldSelf.encryption.keyId : !(has(oldSelf.encryption) && has(oldSelf.encryption.keyId))"
                  message: cannot be changed
                  fieldPath: .encryption.keyId
                - rule: "(has(self.reuse)) ? (has(oldSelf.reuse)) && self.reuse == oldSelf.reuse : !(has(oldSelf.reuse))"
                  message: cannot be changed
                  fieldPath: .reuse
            status:
              type: object
              default: {}
              properties:
                phase:
                  type: string
                  enum:
                    - Pending
                    - Creating
                    - Running
                    - Modifying
                    - Deleting
                id:
                  type: string
                  description: Part of the name of everything that the Cluster creates.
                syncedGeneration:
                  type: integer
                  description: The last generation for which every task was ready.
                frozenFeatures:
                  type: object
                  additionalProperties:
                    type: boolean
                provisioned:
                  type: boolean
                  description: Something may exist on the data plane or in the cloud.
                dataRetention:
                  type: string
                  enum:
                    - Retain
                    - Delete
                  description: As it was when deletion began.
                endpoint:
                  type: string
                served:
                  type: boolean
                  description: Clients have been able to connect, so the database may hold data.
                securityGroupId:
                  type: string
                kms:
                  type: object
                  properties:
                    arn:
                      type: string
                    requestedAt:
                      type: string
                      format: date-time
                db:
                  type: object
                  properties:
                    version:
                      type: string
                    startedVersion:
                      type: string
                    replicas:
                      type: object
                      properties:
                        pd:
                          type: integer
                        tikv:
                          type: integer
                        tidb:
                          type: integer
                    volumeSizes:
                      type: object
                      properties:
                        pd:
                          type: string
                          minLength: 1
                          maxLength: 64
                        tikv:
                          type: string
                          minLength: 1
                          maxLength: 64
                    templates:
                      type: object
                      properties:
                        pd:
                          type: object
                          properties:
                            hash:
                              type: string
                            revision:
                              type: string
                        tikv:
                          type: object
                          properties:
                            hash:
                              type: string
                            revision:
                              type: string
                        tidb:
                          type: object
                          properties:
                            hash:
                              type: string
                            revision:
                              type: string
                    appliedAt:
                      type: string
                      format: date-time
                pdSettings:
                  type: object
                  properties:
                    revision:
                      type: string
                    names:
                      type: array
                      items:
                        type: string
                data:
                  type: object
                  properties:
                    planeUid:
                      type: string
                    pd:
                      type: array
                      items:
                        type: string
                    tikv:
                      type: array
                      items:
                        type: string
                unusedVolumes:
                  type: array
                  items:
                    type: string
                backup:
                  type: object
                  properties:
                    lastGood:
                      type: object
                      properties:
                        location:
                          type: string
                        time:
                          type: string
                          format: date-time
                        version:
                          type: string
                    recent:
                      type: array
                      items:
                        type: object
                        properties:
                          location:
                            type: string
                          time:
                            type: string
                            format: date-time
                          version:
                            type: string
                      description: The newest good backups, newest first.
                    pointInTime:
                      type: object
                      properties:
                        log:
                          type: string
                        from:
                          type: string
                          format: date-time
                        to:
                          type: string
                          format: date-time
                    running:
                      type: string
                      description: The backup that is under way.
                    nextAt:
                      type: string
                      format: date-time
                    overdueAt:
                      type: string
                      format: date-time
                    failure:
                      type: object
                      properties:
                        reason:
                          type: string
                        message:
                          type: string
                    request:
                      type: object
                      properties:
                        id:
                          type: string
                        location:
                          type: string
                        failure:
                          type: string
                restore:
                  type: string
                acceptedLoss:
                  type: string
                lastBackupDue:
                  type: boolean
                  description: A last backup was needed when deletion began.
                lastBackup:
                  type: string
                  description: Where the backup before the deletion is.
                waived:
                  type: string
                reuse:
                  type: string
                tls:
                  type: object
                  properties:
                    expiresAt:
                      type: string
                      format: date-time
                    authority:
                      type: string
                      description: In PEM, for clients to trust.
                deadStores:
                  type: array
                  items:
                    type: object
                    properties:
                      id:
                        type: string
                      pod:
                        type: string
                replacement:
                  type: object
                  properties:
                    store:
                      type: string
                    pod:
                      type: string
                    phase:
                      type: string
                    spare:
                      type: boolean
                      description: TiKV has one replica more than the spec says.
                    volume:
                      type: string
                    zone:
                      type: string
                    moving:
                      type: string
                      description: A store that is being moved to the dead store’s zone.
                tasks:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                      state:
                        type: string
                      message:
                        type: string
                      firstReadyAt:
                        type: string
                        format: date-time
                warnings:
                  type: array
                  items:
                    type: object
                    properties:
                      reason:
                        type: string
                      message:
                        type: string
                observedGeneration:
                  type: integer
                  format: int64
                  default: -1
                  description: The generation that the conditions describe.
                conditions:
                  type: array
                  description: Synced, and while it is False either Reconciling or Stalled.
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
          required:
            - spec
          x-kubernetes-validations:
            - rule: self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,38}[a-z0-9])?$')
              message: metadata.name must be at most 40 lower-case letters, digits and dashes
            - rule: "!isQuantity(self.spec.pd.storage.size) || !quantity(self.spec.pd.storage.size).isLessThan(quantity(oldSelf.spec.pd.storage.size)) || (has(oldSelf.status) && has(oldSelf.status.db) && has(oldSelf.status.db.volumeSizes) && has(oldSelf.status.db.volumeSizes.pd) && !quantity(self.spec.pd.storage.size).isLessThan(quantity(oldSelf.status.db.volumeSizes.pd)))"
              message: can only grow, or go back as far as status.db.volumeSizes.pd
              fieldPath: .spec.pd.storage.size
            - rule: "!isQuantity(self.spec.tikv.storage.size) || !quantity(self.spec.tikv.storage.size).isLessThan(quantity(oldSelf.spec.tikv.storage.size)) || (has(oldSelf.status) && has(oldSelf.status.db) && has(oldSelf.status.db.volumeSizes) && has(oldSelf.status.db.volumeSizes.tikv) && !quantity(self.spec.tikv.storage.size).isLessThan(quantity(oldSelf.status.db.volumeSizes.tikv)))"
              message: can only grow, or go back as far as status.db.volumeSizes.tikv
              fieldPath: .spec.tikv.storage.size
            - rule: "has(self.spec.restore) ? has(oldSelf.spec.restore) && self.spec.restore == oldSelf.spec.restore : !has(oldSelf.spec.restore) || (has(oldSelf.status) && has(oldSelf.status.restore) && oldSelf.status.restore == 'Complete')"
              message: can only be set on creation, and removed once the restore is complete
              fieldPath: .spec.restore
