# Written by "npm run build".
namespaced: true
defaults: {}
webhooks:
  - path: /zone-disruption-budget/eviction
    namespaced: true
    webhook:
      name: eviction.zone-disruption-budget.pawl.dev
      admissionReviewVersions:
        - v1
      sideEffects: NoneOnDryRun
      timeoutSeconds: 10
      rules:
        - apiGroups:
            - ""
          apiVersions:
            - v1
          resources:
            - pods/eviction
          operations:
            - CREATE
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
          - zonedisruptionbudgets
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
          - zonedisruptionbudgets
        verbs:
          - get
          - list
          - patch
        namespaced: true
      - apiGroups:
          - zonecontrol.k8s.aws
        resources:
          - zonedisruptionbudgets/status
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
          - ""
        resources:
          - pods
        verbs:
          - list
        namespaced: true
      - apiGroups:
          - apps
        resources:
          - statefulsets
        verbs:
          - list
        namespaced: true
      - apiGroups:
          - ""
        resources:
          - nodes
        verbs:
          - get
          - list
    webhook:
      - apiGroups:
          - ""
        resources:
          - pods
        verbs:
          - list
        namespaced: true
      - apiGroups:
          - apps
        resources:
          - statefulsets
        verbs:
          - list
        namespaced: true
      - apiGroups:
          - ""
        resources:
          - nodes
        verbs:
          - get
          - list
      - apiGroups:
          - ""
        resources:
          - pods
        verbs:
          - get
        namespaced: true
      - apiGroups:
          - zonecontrol.k8s.aws
        resources:
          - zonedisruptionbudgets
        verbs:
          - get
          - list
          - patch
        namespaced: true
      - apiGroups:
          - zonecontrol.k8s.aws
        resources:
          - zonedisruptionbudgets/status
        verbs:
          - patch
        namespaced: true
