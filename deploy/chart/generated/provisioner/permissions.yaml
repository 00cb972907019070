# Written by "npm run build".
namespaced: false
defaults:
  consolidationMode: report
variants:
  - when:
      consolidationMode: report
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
          - karpenter.sh
        resources:
          - nodepools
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
      - apiGroups:
          - karpenter.sh
        resources:
          - provisioners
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
          - ""
        resources:
          - pods
        verbs:
          - list
          - watch
        namespaced: true
      - apiGroups:
          - policy
        resources:
          - poddisruptionbudgets
        verbs:
          - list
          - watch
        namespaced: true
      - apiGroups:
          - karpenter.sh
        resources:
          - nodeclaims
        verbs:
          - list
          - watch
      - apiGroups:
          - karpenter.sh
        resources:
          - machines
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
          - create
          - delete
      - apiGroups:
          - karpenter.sh
        resources:
          - nodepools
        verbs:
          - get
          - list
      - apiGroups:
          - karpenter.sh
        resources:
          - provisioners
        verbs:
          - get
          - list
      - apiGroups:
          - ""
        resources:
          - nodes
        verbs:
          - list
          - watch
      - apiGroups:
          - ""
        resources:
          - pods
        verbs:
          - list
          - watch
        namespaced: true
      - apiGroups:
          - karpenter.sh
        resources:
          - nodeclaims
        verbs:
          - list
          - watch
      - apiGroups:
          - karpenter.sh
        resources:
          - machines
        verbs:
          - list
          - watch
      - apiGroups:
          - policy
        resources:
          - poddisruptionbudgets
        verbs:
          - list
          - watch
        namespaced: true
      - apiGroups:
          - apps
        resources:
          - daemonsets
        verbs:
          - list
          - watch
        namespaced: true
      - apiGroups:
          - ""
        resources:
          - persistentvolumeclaims
        verbs:
          - list
          - watch
        namespaced: true
      - apiGroups:
          - ""
        resources:
          - persistentvolumes
        verbs:
          - list
          - watch
      - apiGroups:
          - storage.k8s.io
        resources:
          - csinodes
        verbs:
          - list
          - watch
      - apiGroups:
          - ""
        resources:
          - namespaces
        verbs:
          - list
          - watch
      - apiGroups:
          - autoscaling.x-k8s.io
        resources:
          - capacitybuffers
        verbs:
          - list
        namespaced: true
      - apiGroups:
          - ""
        resources:
          - nodes
        verbs:
          - get
      - apiGroups:
          - ""
        resources:
          - podtemplates
        verbs:
          - get
        namespaced: true
      - apiGroups:
          - apps
        resources:
          - replicasets
        verbs:
          - get
        namespaced: true
      - apiGroups:
          - apps
        resources:
          - deployments
        verbs:
          - get
        namespaced: true
      - apiGroups:
          - apps
        resources:
          - statefulsets
        verbs:
          - get
        namespaced: true
  - when:
      consolidationMode: act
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
          - karpenter.sh
        resources:
          - nodepools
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
      - apiGroups:
          - karpenter.sh
        resources:
          - provisioners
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
          - ""
        resources:
          - pods
        verbs:
          - list
          - watch
        namespaced: true
      - apiGroups:
          - policy
        resources:
          - poddisruptionbudgets
        verbs:
          - list
          - watch
        namespaced: true
      - apiGroups:
          - karpenter.sh
        resources:
          - nodeclaims
        verbs:
          - list
          - watch
      - apiGroups:
          - karpenter.sh
        resources:
          - machines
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
          - create
          - delete
      - apiGroups:
          - karpenter.sh
        resources:
          - nodepools
        verbs:
          - get
          - list
      - apiGroups:
          - karpenter.sh
        resources:
          - provisioners
        verbs:
          - get
          - list
      - apiGroups:
          - ""
        resources:
          - nodes
        verbs:
          - list
          - watch
      - apiGroups:
          - ""
        resources:
          - pods
        verbs:
          - list
          - watch
        namespaced: true
      - apiGroups:
          - karpenter.sh
        resources:
          - nodeclaims
        verbs:
          - list
          - watch
      - apiGroups:
          - karpenter.sh
        resources:
          - machines
        verbs:
          - list
          - watch
      - apiGroups:
          - policy
        resources:
          - poddisruptionbudgets
        verbs:
          - list
          - watch
        namespaced: true
      - apiGroups:
          - apps
        resources:
          - daemonsets
        verbs:
          - list
          - watch
        namespaced: true
      - apiGroups:
          - ""
        resources:
          - persistentvolumeclaims
        verbs:
          - list
          - watch
        namespaced: true
      - apiGroups:
          - ""
        resources:
          - persistentvolumes
        verbs:
          - list
          - watch
      - apiGroups:
          - storage.k8s.io
        resources:
          - csinodes
        verbs:
          - list
          - watch
      - apiGroups:
          - ""
        resources:
          - namespaces
        verbs:
          - list
          - watch
      - apiGroups:
          - autoscaling.x-k8s.io
        resources:
          - capacitybuffers
        verbs:
          - list
        namespaced: true
      - apiGroups:
          - ""
        resources:
          - nodes
        verbs:
          - get
      - apiGroups:
          - ""
        resources:
          - podtemplates
        verbs:
          - get
        namespaced: true
      - apiGroups:
          - apps
        resources:
          - replicasets
        verbs:
          - get
        namespaced: true
      - apiGroups:
          - apps
        resources:
          - deployments
        verbs:
          - get
        namespaced: true
      - apiGroups:
          - apps
        resources:
          - statefulsets
        verbs:
          - get
        namespaced: true
      - apiGroups:
          - ""
        resources:
          - nodes
        verbs:
          - patch
      - apiGroups:
          - ""
        resources:
          - pods/eviction
        verbs:
          - create
        namespaced: true
      - apiGroups:
          - ""
        resources:
          - events
        verbs:
          - create
        namespaced: true
      - apiGroups:
          - karpenter.sh
        resources:
          - nodeclaims
        verbs:
          - delete
      - apiGroups:
          - karpenter.sh
        resources:
          - nodepools
        verbs:
          - patch
      - apiGroups:
          - karpenter.sh
        resources:
          - machines
        verbs:
          - delete
      - apiGroups:
          - karpenter.sh
        resources:
          - provisioners
        verbs:
          - patch
