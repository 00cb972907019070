# Written by "npm run build".
namespaced: true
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
          - zonecontrol.k8s.aws
        resources:
          - zoneawareupdates
        verbs:
          - list
          - watch
        namespaced: true
      - apiGroups:
          - apps
        resources:
          - statefulsets
        verbs:
          - list
          - watch
        namespaced: true
      - apiGroups:
          - ""
        resources:
          - pods
        verbs:
          - list
          - watch
        namespaced: true
      - apiGroups:
          - ""
        resources:
          - nodes
        verbs:
          - list
          - watch
      - apiGroups:
          - zonecontrol.k8s.aws
        resources:
          - zonedisruptionbudgets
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
          - zonecontrol.k8s.aws
        resources:
          - zoneawareupdates
        verbs:
          - get
          - list
          - patch
        namespaced: true
      - apiGroups:
          - zonecontrol.k8s.aws
        resources:
          - zoneawareupdates/status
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
          - apps
        resources:
          - statefulsets
        verbs:
          - get
        namespaced: true
      - apiGroups:
          - apps
        resources:
          - statefulsets/status
        verbs:
          - patch
        namespaced: true
      - apiGroups:
          - ""
        resources:
          - pods
        verbs:
          - list
          - delete
        namespaced: true
      - apiGroups:
          - ""
        resources:
          - nodes
        verbs:
          - get
      - apiGroups:
          - zonecontrol.k8s.aws
        resources:
          - zonedisruptionbudgets
        verbs:
          - list
        namespaced: true
      - apiGroups:
          - zonecontrol.k8s.aws
        resources:
          - zonedisruptionbudgets/status
        verbs:
          - patch
        namespaced: true
