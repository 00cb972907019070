# Written by "npm run build".
namespaced: false
defaults: {}
variants:
  - when: {}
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
          - operator.open-cluster-management.io
        resources:
          - klusterlets
        verbs:
          - list
          - watch
      - apiGroups:
          - apps
        resources:
          - deployments
        verbs:
          - list
          - watch
        namespaced: true
      - apiGroups:
          - ""
        resources:
          - serviceaccounts
        verbs:
          - list
          - watch
        namespaced: true
      - apiGroups:
          - rbac.authorization.k8s.io
        resources:
          - clusterroles
        verbs:
          - list
          - watch
      - apiGroups:
          - rbac.authorization.k8s.io
        resources:
          - clusterrolebindings
        verbs:
          - list
          - watch
      - apiGroups:
          - rbac.authorization.k8s.io
        resources:
          - roles
        verbs:
          - list
          - watch
        namespaced: true
      - apiGroups:
          - rbac.authorization.k8s.io
        resources:
          - rolebindings
        verbs:
          - list
          - watch
        namespaced: true
      - apiGroups:
          - ""
        resources:
          - namespaces
        verbs:
          - list
          - watch
      - apiGroups:
          - ""
        resources:
          - secrets
        resourceNames:
          - hub-kubeconfig-secret
        verbs:
          - list
          - watch
        namespaced: true
      - apiGroups:
          - ""
        resources:
          - secrets
        resourceNames:
          - bootstrap-hub-kubeconfig
        verbs:
          - list
          - watch
        namespaced: true
      - apiGroups:
          - ""
        resources:
          - secrets
        resourceNames:
          - open-cluster-management-image-pull-credentials
        verbs:
          - list
          - watch
        namespaced: true
      - apiGroups:
          - ""
        resources:
          - configmaps
        resourceNames:
          - ocm-tls-profile
        verbs:
          - list
          - watch
        namespaced: true
      - apiGroups:
          - networking.k8s.io
        resources:
          - networkpolicies
        verbs:
          - list
          - watch
        namespaced: true
      - apiGroups:
          - ""
        resources:
          - secrets
        resourceNames:
          - external-managed-kubeconfig
        verbs:
          - list
          - watch
        namespaced: true
      - apiGroups:
          - ""
        resources:
          - secrets
        resourceNames:
          - external-managed-kubeconfig-registration
        verbs:
          - list
          - watch
        namespaced: true
      - apiGroups:
          - ""
        resources:
          - secrets
        resourceNames:
          - external-managed-kubeconfig-work
        verbs:
          - list
          - watch
        namespaced: true
      - apiGroups:
          - ""
        resources:
          - secrets
        resourceNames:
          - external-managed-kubeconfig-agent
        verbs:
          - list
          - watch
        namespaced: true
      - apiGroups:
          - apiextensions.k8s.io
        resources:
          - customresourcedefinitions
        resourceNames:
          - appliedmanifestworks.work.open-cluster-management.io
        verbs:
          - list
          - watch
      - apiGroups:
          - apiextensions.k8s.io
        resources:
          - customresourcedefinitions
        resourceNames:
          - clusterclaims.cluster.open-cluster-management.io
        verbs:
          - list
          - watch
      - apiGroups:
          - apiextensions.k8s.io
        resources:
          - customresourcedefinitions
        resourceNames:
          - clusterproperties.about.k8s.io
        verbs:
          - list
          - watch
      - apiGroups:
          - ""
        resources:
          - nodes
        verbs:
          - list
          - watch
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
          - operator.open-cluster-management.io
        resources:
          - klusterlets
        verbs:
          - get
          - list
          - patch
      - apiGroups:
          - operator.open-cluster-management.io
        resources:
          - klusterlets/status
        verbs:
          - patch
      - apiGroups:
          - ""
        resources:
          - events
        verbs:
          - create
        namespaced: true
      - apiGroups:
          - ""
        resources:
          - namespaces
        verbs:
          - get
          - list
          - create
          - patch
          - delete
      - apiGroups:
          - ""
        resources:
          - secrets
        verbs:
          - get
          - list
          - create
          - patch
          - delete
        namespaced: true
      - apiGroups:
          - apps
        resources:
          - deployments
        verbs:
          - get
          - list
          - create
          - patch
          - delete
        namespaced: true
      - apiGroups:
          - ""
        resources:
          - serviceaccounts
        verbs:
          - get
          - list
          - create
          - patch
          - delete
        namespaced: true
      - apiGroups:
          - rbac.authorization.k8s.io
        resources:
          - clusterroles
        verbs:
          - get
          - list
          - create
          - patch
          - delete
      - apiGroups:
          - rbac.authorization.k8s.io
        resources:
          - clusterrolebindings
        verbs:
          - get
          - list
          - create
          - patch
          - delete
      - apiGroups:
          - rbac.authorization.k8s.io
        resources:
          - roles
        verbs:
          - get
          - list
          - create
          - patch
          - delete
        namespaced: true
      - apiGroups:
          - rbac.authorization.k8s.io
        resources:
          - rolebindings
        verbs:
          - get
          - list
          - create
          - patch
          - delete
        namespaced: true
      - apiGroups:
          - rbac.authorization.k8s.io
        resources:
          - clusterroles
        verbs:
          - escalate
          - bind
      - apiGroups:
          - rbac.authorization.k8s.io
        resources:
          - roles
        verbs:
          - escalate
          - bind
        namespaced: true
      - apiGroups:
          - ""
        resources:
          - configmaps
        verbs:
          - list
          - create
          - patch
          - delete
        namespaced: true
      - apiGroups:
          - networking.k8s.io
        resources:
          - networkpolicies
        verbs:
          - list
          - create
          - patch
          - delete
        namespaced: true
      - apiGroups:
          - apiextensions.k8s.io
        resources:
          - customresourcedefinitions
        verbs:
          - get
          - create
          - patch
      - apiGroups:
          - ""
        resources:
          - nodes
        verbs:
          - list
      - apiGroups:
          - work.open-cluster-management.io
        resources:
          - appliedmanifestworks
        verbs:
          - list
          - patch
      - apiGroups:
          - cluster.open-cluster-management.io
        resources:
          - clusterclaims
        verbs:
          - list
      - apiGroups:
          - about.k8s.io
        resources:
          - clusterproperties
        verbs:
          - list
