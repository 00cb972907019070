# Written by "npm run build".
namespaced: true
defaults:
  tidbAllowInCluster: "false"
variants:
  - when:
      tidbAllowInCluster: "false"
    watcher:
      - apiGroups:
          - ""
        resources:
          - namespaces
        resourceNames:
          - kube-system
        verbs:
          - get
      - apiGroups:
          - cloud.pawl.dev
        resources:
          - clusters
        verbs:
          - list
          - watch
        namespaced: true
      - apiGroups:
          - cloud.pawl.dev
        resources:
          - networks
        verbs:
          - list
          - watch
        namespaced: true
      - apiGroups:
          - cloud.pawl.dev
        resources:
          - accounts
        verbs:
          - list
          - watch
      - apiGroups:
          - cloud.pawl.dev
        resources:
          - configrevisions
        verbs:
          - list
          - watch
      - apiGroups:
          - ""
        resources:
          - secrets
        verbs:
          - list
          - watch
        namespaced: true
      - apiGroups:
          - pawl.dev
        resources:
          - suspensions
        verbs:
          - list
          - watch
    worker:
      - apiGroups:
          - ""
        resources:
          - namespaces
        resourceNames:
          - kube-system
        verbs:
          - get
      - apiGroups:
          - pawl.dev
        resources:
          - suspensions
        verbs:
          - list
      - apiGroups:
          - cloud.pawl.dev
        resources:
          - clusters
        verbs:
          - get
          - list
          - patch
        namespaced: true
      - apiGroups:
          - cloud.pawl.dev
        resources:
          - clusters/status
        verbs:
          - patch
        namespaced: true
      - apiGroups:
          - ""
        resources:
          - events
        verbs:
          - create
        namespaced: true
      - apiGroups:
          - cloud.pawl.dev
        resources:
          - accounts
        verbs:
          - get
      - apiGroups:
          - cloud.pawl.dev
        resources:
          - configrevisions
        verbs:
          - get
      - apiGroups:
          - cloud.pawl.dev
        resources:
          - networks
        verbs:
          - get
          - patch
        namespaced: true
      - apiGroups:
          - cloud.pawl.dev
        resources:
          - networks/status
        verbs:
          - patch
        namespaced: true
      - apiGroups:
          - ""
        resources:
          - secrets
        verbs:
          - get
          - create
          - patch
        namespaced: true
      - apiGroups:
          - container.gcp.crossplane.io
        resources:
          - nodepools
        verbs:
          - get
          - create
          - patch
          - delete
  - when:
      tidbAllowInCluster: "true"
    watcher:
      - apiGroups:
          - ""
        resources:
          - namespaces
        resourceNames:
          - kube-system
        verbs:
          - get
      - apiGroups:
          - cloud.pawl.dev
        resources:
          - clusters
        verbs:
          - list
          - watch
        namespaced: true
      - apiGroups:
          - cloud.pawl.dev
        resources:
          - networks
        verbs:
          - list
          - watch
        namespaced: true
      - apiGroups:
          - cloud.pawl.dev
        resources:
          - accounts
        verbs:
          - list
          - watch
      - apiGroups:
          - cloud.pawl.dev
        resources:
          - configrevisions
        verbs:
          - list
          - watch
      - apiGroups:
          - ""
        resources:
          - secrets
        verbs:
          - list
          - watch
        namespaced: true
      - apiGroups:
          - pawl.dev
        resources:
          - suspensions
        verbs:
          - list
          - watch
    worker:
      - apiGroups:
          - ""
        resources:
          - namespaces
        resourceNames:
          - kube-system
        verbs:
          - get
      - apiGroups:
          - pawl.dev
        resources:
          - suspensions
        verbs:
          - list
      - apiGroups:
          - cloud.pawl.dev
        resources:
          - clusters
        verbs:
          - get
          - list
          - patch
        namespaced: true
      - apiGroups:
          - cloud.pawl.dev
        resources:
          - clusters/status
        verbs:
          - patch
        namespaced: true
      - apiGroups:
          - ""
        resources:
          - events
        verbs:
          - create
        namespaced: true
      - apiGroups:
          - cloud.pawl.dev
        resources:
          - accounts
        verbs:
          - get
      - apiGroups:
          - cloud.pawl.dev
        resources:
          - configrevisions
        verbs:
          - get
      - apiGroups:
          - cloud.pawl.dev
        resources:
          - networks
        verbs:
          - get
          - patch
        namespaced: true
      - apiGroups:
          - cloud.pawl.dev
        resources:
          - networks/status
        verbs:
          - patch
        namespaced: true
      - apiGroups:
          - ""
        resources:
          - secrets
        verbs:
          - get
          - create
          - patch
        namespaced: true
      - apiGroups:
          - container.gcp.crossplane.io
        resources:
          - nodepools
        verbs:
          - get
          - create
          - patch
          - delete
      - apiGroups:
          - ""
        resources:
          - secrets
        verbs:
          - get
          - create
          - patch
      - apiGroups:
          - ""
        resources:
          - configmaps
        verbs:
          - get
          - create
          - patch
      - apiGroups:
          - ""
        resources:
          - serviceaccounts
        verbs:
          - get
          - create
          - patch
      - apiGroups:
          - rbac.authorization.k8s.io
        resources:
          - roles
        verbs:
          - get
          - create
          - patch
      - apiGroups:
          - rbac.authorization.k8s.io
        resources:
          - rolebindings
        verbs:
          - get
          - create
          - patch
      - apiGroups:
          - ""
        resources:
          - namespaces
        verbs:
          - get
          - create
          - patch
          - delete
      - apiGroups:
          - ""
        resources:
          - services
        verbs:
          - get
          - create
          - patch
          - delete
      - apiGroups:
          - scheduling.k8s.io
        resources:
          - priorityclasses
        verbs:
          - get
          - create
          - patch
          - delete
      - apiGroups:
          - pingcap.com
        resources:
          - tidbclusters
        verbs:
          - get
          - create
          - patch
          - delete
      - apiGroups:
          - core.pingcap.com
        resources:
          - clusters
        verbs:
          - get
          - create
          - patch
          - delete
      - apiGroups:
          - core.pingcap.com
        resources:
          - pdgroups
        verbs:
          - get
          - create
          - patch
          - delete
      - apiGroups:
          - core.pingcap.com
        resources:
          - tikvgroups
        verbs:
          - get
          - create
          - patch
          - delete
      - apiGroups:
          - core.pingcap.com
        resources:
          - tidbgroups
        verbs:
          - get
          - create
          - patch
          - delete
      - apiGroups:
          - policy
        resources:
          - poddisruptionbudgets
        verbs:
          - get
          - create
          - patch
          - list
          - delete
      - apiGroups:
          - storage.k8s.io
        resources:
          - storageclasses
        verbs:
          - get
          - create
          - patch
          - list
          - delete
      - apiGroups:
          - storage.k8s.io
        resources:
          - volumeattributesclasses
        verbs:
          - get
          - create
          - patch
          - list
          - delete
      - apiGroups:
          - ""
        resources:
          - services/proxy
        verbs:
          - get
          - create
      - apiGroups:
          - ""
        resources:
          - persistentvolumes
        verbs:
          - list
          - patch
      - apiGroups:
          - ""
        resources:
          - persistentvolumeclaims
        verbs:
          - get
          - list
          - create
          - delete
      - apiGroups:
          - ""
        resources:
          - pods
        verbs:
          - list
          - delete
      - apiGroups:
          - core.pingcap.com
        resources:
          - pds
        verbs:
          - get
          - create
          - patch
          - list
      - apiGroups:
          - core.pingcap.com
        resources:
          - tikvs
        verbs:
          - get
          - create
          - patch
          - list
          - delete
      - apiGroups:
          - pingcap.com
        resources:
          - backups
        verbs:
          - get
          - create
          - patch
          - list
          - watch
          - update
          - delete
      - apiGroups:
          - pingcap.com
        resources:
          - restores
        verbs:
          - get
          - create
          - patch
          - list
          - watch
          - update
          - delete
      - apiGroups:
          - pingcap.com
        resources:
          - backups/status
        verbs:
          - update
      - apiGroups:
          - pingcap.com
        resources:
          - restores/status
        verbs:
          - update
      - apiGroups:
          - br.pingcap.com
        resources:
          - backups
        verbs:
          - get
          - create
          - patch
          - list
          - watch
          - update
          - delete
      - apiGroups:
          - br.pingcap.com
        resources:
          - restores
        verbs:
          - get
          - create
          - patch
          - list
          - watch
          - update
          - delete
      - apiGroups:
          - br.pingcap.com
        resources:
          - backups/status
        verbs:
          - update
      - apiGroups:
          - br.pingcap.com
        resources:
          - restores/status
        verbs:
          - update
      - apiGroups:
          - ""
        resources:
          - events
        verbs:
          - create
          - patch
      - apiGroups:
          - apiextensions.k8s.io
        resources:
          - customresourcedefinitions
        verbs:
          - get
