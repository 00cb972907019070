# TiDB on EKS, with node groups, a KMS key and an internal load balancer of its own, and nightly backups.
apiVersion: cloud.pawl.dev/v1alpha1
kind: Account
metadata:
  name: aws-prod
spec:
  allowedNamespaces: [default]
  aws:
    accountId: '111122223333'
    roleName: pawl
    readOnlyRoleName: pawl-read-only
    externalId: choose-your-own
    nodeRoleArn: arn:aws:iam::111122223333:role/tidb-node
---
apiVersion: cloud.pawl.dev/v1alpha1
kind: ConfigRevision
metadata:
  name: aws-1
spec:
  diskType: gp3
---
apiVersion: cloud.pawl.dev/v1alpha1
kind: Network
metadata:
  name: us-east-1
  namespace: default
spec:
  provider: eks
  name: data-1
  region: us-east-1
  accountRef: { name: aws-prod }
  zones:
    - { name: us-east-1a, subnetId: subnet-0aaaaaaaaaaaaaaaa }
    - { name: us-east-1b, subnetId: subnet-0bbbbbbbbbbbbbbbb }
    - { name: us-east-1c, subnetId: subnet-0cccccccccccccccc }
---
apiVersion: cloud.pawl.dev/v1alpha1
kind: Cluster
metadata:
  name: orders
  namespace: default
  labels:
    cloud.pawl.dev/tenant: '42'
  annotations:
    feature.cloud.pawl.dev/at-rest-encryption: 'true'
spec:
  version: v8.5.2
  configRevisionRef: { name: aws-1 }
  networkName: us-east-1
  deletionProtection: true
  pd: { replicas: 3, cpu: 3, memory: 12Gi, machineType: m6i.xlarge, storage: { size: 20Gi } }
  tikv: { replicas: 3, cpu: 7, memory: 56Gi, machineType: r6i.2xlarge, storage: { size: 500Gi } }
  tidb: { replicas: 2, cpu: 7, memory: 12Gi, machineType: c6i.2xlarge }
  service:
    type: Internal
    allowedCIDRs: [10.0.0.0/8]
  backup: { location: 's3://acme-backups/tidb', region: us-east-1, schedule: '0 3 * * *', keepDays: 14 }
  workloadIdentity: { awsRoleArn: 'arn:aws:iam::111122223333:role/orders-backups' }
