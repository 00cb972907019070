# Written by "npm run build".
namespaced: false
defaults:
  calicoReportOnly: "false"
  calicoDatastore: ""
variants:
  - when:
      calicoReportOnly: "false"
      calicoDatastore: ""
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
          - crd.projectcalico.org
        resources:
          - clusterinformations
        verbs:
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - clusterinformations
        verbs:
          - list
          - watch
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - kubecontrollersconfigurations
        verbs:
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - kubecontrollersconfigurations
        verbs:
          - list
          - watch
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - ipamconfigs
        verbs:
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - ipamconfigurations
        verbs:
          - list
          - watch
      - apiGroups:
          - migration.projectcalico.org
        resources:
          - datastoremigrations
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
          - crd.projectcalico.org
        resources:
          - ipamblocks
        verbs:
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - ipamblocks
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
          - kubevirt.io
        resources:
          - virtualmachines
        verbs:
          - list
          - watch
        namespaced: true
      - apiGroups:
          - kubevirt.io
        resources:
          - virtualmachineinstances
        verbs:
          - list
          - watch
        namespaced: true
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - blockaffinities
        verbs:
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - blockaffinities
        verbs:
          - list
          - watch
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - hostendpoints
        verbs:
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - hostendpoints
        verbs:
          - list
          - watch
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - ippools
        verbs:
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - ippools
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
          - crd.projectcalico.org
        resources:
          - ipamhandles
        verbs:
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - ipamhandles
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
          - ""
        resources:
          - nodes
        verbs:
          - get
      - apiGroups:
          - ""
        resources:
          - pods
        verbs:
          - get
          - list
        namespaced: true
      - apiGroups:
          - kubevirt.io
        resources:
          - virtualmachines
        verbs:
          - get
          - list
        namespaced: true
      - apiGroups:
          - kubevirt.io
        resources:
          - virtualmachineinstances
        verbs:
          - get
          - list
        namespaced: true
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - ipamblocks
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - ipamhandles
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - blockaffinities
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - hostendpoints
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - ippools
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - kubecontrollersconfigurations
        verbs:
          - get
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - clusterinformations
        verbs:
          - get
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - ipamconfigs
        verbs:
          - get
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - ipamblocks
        verbs:
          - update
          - delete
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - ipamhandles
        verbs:
          - update
          - delete
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - blockaffinities
        verbs:
          - update
          - delete
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - hostendpoints
        verbs:
          - create
          - update
          - delete
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - kubecontrollersconfigurations
        verbs:
          - create
          - update
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - kubecontrollersconfigurations/status
        verbs:
          - update
      - apiGroups:
          - projectcalico.org
        resources:
          - ipamblocks
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - ipamhandles
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - blockaffinities
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - hostendpoints
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - ippools
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - kubecontrollersconfigurations
        verbs:
          - get
      - apiGroups:
          - projectcalico.org
        resources:
          - clusterinformations
        verbs:
          - get
      - apiGroups:
          - projectcalico.org
        resources:
          - ipamconfigurations
        verbs:
          - get
      - apiGroups:
          - projectcalico.org
        resources:
          - ipamblocks
        verbs:
          - update
          - delete
      - apiGroups:
          - projectcalico.org
        resources:
          - ipamhandles
        verbs:
          - update
          - delete
      - apiGroups:
          - projectcalico.org
        resources:
          - blockaffinities
        verbs:
          - update
          - delete
      - apiGroups:
          - projectcalico.org
        resources:
          - hostendpoints
        verbs:
          - create
          - update
          - delete
      - apiGroups:
          - projectcalico.org
        resources:
          - kubecontrollersconfigurations
        verbs:
          - create
          - update
      - apiGroups:
          - projectcalico.org
        resources:
          - kubecontrollersconfigurations/status
        verbs:
          - update
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - clusterinformations
        verbs:
          - list
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - kubecontrollersconfigurations
        verbs:
          - list
      - apiGroups:
          - projectcalico.org
        resources:
          - clusterinformations
        verbs:
          - list
      - apiGroups:
          - migration.projectcalico.org
        resources:
          - datastoremigrations
        verbs:
          - list
  - when:
      calicoReportOnly: "false"
      calicoDatastore: kubernetes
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
          - crd.projectcalico.org
        resources:
          - clusterinformations
        verbs:
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - clusterinformations
        verbs:
          - list
          - watch
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - kubecontrollersconfigurations
        verbs:
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - kubecontrollersconfigurations
        verbs:
          - list
          - watch
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - ipamconfigs
        verbs:
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - ipamconfigurations
        verbs:
          - list
          - watch
      - apiGroups:
          - migration.projectcalico.org
        resources:
          - datastoremigrations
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
          - crd.projectcalico.org
        resources:
          - ipamblocks
        verbs:
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - ipamblocks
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
          - kubevirt.io
        resources:
          - virtualmachines
        verbs:
          - list
          - watch
        namespaced: true
      - apiGroups:
          - kubevirt.io
        resources:
          - virtualmachineinstances
        verbs:
          - list
          - watch
        namespaced: true
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - blockaffinities
        verbs:
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - blockaffinities
        verbs:
          - list
          - watch
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - hostendpoints
        verbs:
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - hostendpoints
        verbs:
          - list
          - watch
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - ippools
        verbs:
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - ippools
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
          - crd.projectcalico.org
        resources:
          - ipamhandles
        verbs:
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - ipamhandles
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
          - ""
        resources:
          - nodes
        verbs:
          - get
      - apiGroups:
          - ""
        resources:
          - pods
        verbs:
          - get
          - list
        namespaced: true
      - apiGroups:
          - kubevirt.io
        resources:
          - virtualmachines
        verbs:
          - get
          - list
        namespaced: true
      - apiGroups:
          - kubevirt.io
        resources:
          - virtualmachineinstances
        verbs:
          - get
          - list
        namespaced: true
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - ipamblocks
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - ipamhandles
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - blockaffinities
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - hostendpoints
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - ippools
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - kubecontrollersconfigurations
        verbs:
          - get
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - clusterinformations
        verbs:
          - get
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - ipamconfigs
        verbs:
          - get
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - ipamblocks
        verbs:
          - update
          - delete
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - ipamhandles
        verbs:
          - update
          - delete
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - blockaffinities
        verbs:
          - update
          - delete
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - hostendpoints
        verbs:
          - create
          - update
          - delete
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - kubecontrollersconfigurations
        verbs:
          - create
          - update
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - kubecontrollersconfigurations/status
        verbs:
          - update
      - apiGroups:
          - projectcalico.org
        resources:
          - ipamblocks
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - ipamhandles
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - blockaffinities
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - hostendpoints
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - ippools
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - kubecontrollersconfigurations
        verbs:
          - get
      - apiGroups:
          - projectcalico.org
        resources:
          - clusterinformations
        verbs:
          - get
      - apiGroups:
          - projectcalico.org
        resources:
          - ipamconfigurations
        verbs:
          - get
      - apiGroups:
          - projectcalico.org
        resources:
          - ipamblocks
        verbs:
          - update
          - delete
      - apiGroups:
          - projectcalico.org
        resources:
          - ipamhandles
        verbs:
          - update
          - delete
      - apiGroups:
          - projectcalico.org
        resources:
          - blockaffinities
        verbs:
          - update
          - delete
      - apiGroups:
          - projectcalico.org
        resources:
          - hostendpoints
        verbs:
          - create
          - update
          - delete
      - apiGroups:
          - projectcalico.org
        resources:
          - kubecontrollersconfigurations
        verbs:
          - create
          - update
      - apiGroups:
          - projectcalico.org
        resources:
          - kubecontrollersconfigurations/status
        verbs:
          - update
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - clusterinformations
        verbs:
          - list
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - kubecontrollersconfigurations
        verbs:
          - list
      - apiGroups:
          - projectcalico.org
        resources:
          - clusterinformations
        verbs:
          - list
      - apiGroups:
          - migration.projectcalico.org
        resources:
          - datastoremigrations
        verbs:
          - list
  - when:
      calicoReportOnly: "false"
      calicoDatastore: etcdv3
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
          - ""
        resources:
          - namespaces
        resourceNames:
          - kube-system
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
          - kubevirt.io
        resources:
          - virtualmachines
        verbs:
          - list
          - watch
        namespaced: true
      - apiGroups:
          - kubevirt.io
        resources:
          - virtualmachineinstances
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
          - create
          - delete
      - apiGroups:
          - ""
        resources:
          - nodes
        verbs:
          - get
      - apiGroups:
          - ""
        resources:
          - pods
        verbs:
          - get
          - list
        namespaced: true
      - apiGroups:
          - kubevirt.io
        resources:
          - virtualmachines
        verbs:
          - get
          - list
        namespaced: true
      - apiGroups:
          - kubevirt.io
        resources:
          - virtualmachineinstances
        verbs:
          - get
          - list
        namespaced: true
  - when:
      calicoReportOnly: "true"
      calicoDatastore: ""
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
          - crd.projectcalico.org
        resources:
          - clusterinformations
        verbs:
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - clusterinformations
        verbs:
          - list
          - watch
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - kubecontrollersconfigurations
        verbs:
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - kubecontrollersconfigurations
        verbs:
          - list
          - watch
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - ipamconfigs
        verbs:
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - ipamconfigurations
        verbs:
          - list
          - watch
      - apiGroups:
          - migration.projectcalico.org
        resources:
          - datastoremigrations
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
          - crd.projectcalico.org
        resources:
          - ipamblocks
        verbs:
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - ipamblocks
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
          - kubevirt.io
        resources:
          - virtualmachines
        verbs:
          - list
          - watch
        namespaced: true
      - apiGroups:
          - kubevirt.io
        resources:
          - virtualmachineinstances
        verbs:
          - list
          - watch
        namespaced: true
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - blockaffinities
        verbs:
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - blockaffinities
        verbs:
          - list
          - watch
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - hostendpoints
        verbs:
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - hostendpoints
        verbs:
          - list
          - watch
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - ippools
        verbs:
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - ippools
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
          - crd.projectcalico.org
        resources:
          - ipamhandles
        verbs:
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - ipamhandles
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
          - ""
        resources:
          - nodes
        verbs:
          - get
      - apiGroups:
          - ""
        resources:
          - pods
        verbs:
          - get
          - list
        namespaced: true
      - apiGroups:
          - kubevirt.io
        resources:
          - virtualmachines
        verbs:
          - get
          - list
        namespaced: true
      - apiGroups:
          - kubevirt.io
        resources:
          - virtualmachineinstances
        verbs:
          - get
          - list
        namespaced: true
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - ipamblocks
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - ipamhandles
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - blockaffinities
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - hostendpoints
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - ippools
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - kubecontrollersconfigurations
        verbs:
          - get
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - clusterinformations
        verbs:
          - get
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - ipamconfigs
        verbs:
          - get
      - apiGroups:
          - projectcalico.org
        resources:
          - ipamblocks
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - ipamhandles
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - blockaffinities
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - hostendpoints
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - ippools
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - kubecontrollersconfigurations
        verbs:
          - get
      - apiGroups:
          - projectcalico.org
        resources:
          - clusterinformations
        verbs:
          - get
      - apiGroups:
          - projectcalico.org
        resources:
          - ipamconfigurations
        verbs:
          - get
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - clusterinformations
        verbs:
          - list
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - kubecontrollersconfigurations
        verbs:
          - list
      - apiGroups:
          - projectcalico.org
        resources:
          - clusterinformations
        verbs:
          - list
      - apiGroups:
          - migration.projectcalico.org
        resources:
          - datastoremigrations
        verbs:
          - list
  - when:
      calicoReportOnly: "true"
      calicoDatastore: kubernetes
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
          - crd.projectcalico.org
        resources:
          - clusterinformations
        verbs:
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - clusterinformations
        verbs:
          - list
          - watch
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - kubecontrollersconfigurations
        verbs:
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - kubecontrollersconfigurations
        verbs:
          - list
          - watch
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - ipamconfigs
        verbs:
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - ipamconfigurations
        verbs:
          - list
          - watch
      - apiGroups:
          - migration.projectcalico.org
        resources:
          - datastoremigrations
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
          - crd.projectcalico.org
        resources:
          - ipamblocks
        verbs:
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - ipamblocks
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
          - kubevirt.io
        resources:
          - virtualmachines
        verbs:
          - list
          - watch
        namespaced: true
      - apiGroups:
          - kubevirt.io
        resources:
          - virtualmachineinstances
        verbs:
          - list
          - watch
        namespaced: true
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - blockaffinities
        verbs:
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - blockaffinities
        verbs:
          - list
          - watch
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - hostendpoints
        verbs:
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - hostendpoints
        verbs:
          - list
          - watch
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - ippools
        verbs:
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - ippools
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
          - crd.projectcalico.org
        resources:
          - ipamhandles
        verbs:
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - ipamhandles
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
          - ""
        resources:
          - nodes
        verbs:
          - get
      - apiGroups:
          - ""
        resources:
          - pods
        verbs:
          - get
          - list
        namespaced: true
      - apiGroups:
          - kubevirt.io
        resources:
          - virtualmachines
        verbs:
          - get
          - list
        namespaced: true
      - apiGroups:
          - kubevirt.io
        resources:
          - virtualmachineinstances
        verbs:
          - get
          - list
        namespaced: true
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - ipamblocks
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - ipamhandles
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - blockaffinities
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - hostendpoints
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - ippools
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - kubecontrollersconfigurations
        verbs:
          - get
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - clusterinformations
        verbs:
          - get
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - ipamconfigs
        verbs:
          - get
      - apiGroups:
          - projectcalico.org
        resources:
          - ipamblocks
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - ipamhandles
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - blockaffinities
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - hostendpoints
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - ippools
        verbs:
          - get
          - list
          - watch
      - apiGroups:
          - projectcalico.org
        resources:
          - kubecontrollersconfigurations
        verbs:
          - get
      - apiGroups:
          - projectcalico.org
        resources:
          - clusterinformations
        verbs:
          - get
      - apiGroups:
          - projectcalico.org
        resources:
          - ipamconfigurations
        verbs:
          - get
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - clusterinformations
        verbs:
          - list
      - apiGroups:
          - crd.projectcalico.org
        resources:
          - kubecontrollersconfigurations
        verbs:
          - list
      - apiGroups:
          - projectcalico.org
        resources:
          - clusterinformations
        verbs:
          - list
      - apiGroups:
          - migration.projectcalico.org
        resources:
          - datastoremigrations
        verbs:
          - list
  - when:
      calicoReportOnly: "true"
      calicoDatastore: etcdv3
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
          - ""
        resources:
          - namespaces
        resourceNames:
          - kube-system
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
          - kubevirt.io
        resources:
          - virtualmachines
        verbs:
          - list
          - watch
        namespaced: true
      - apiGroups:
          - kubevirt.io
        resources:
          - virtualmachineinstances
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
          - create
          - delete
      - apiGroups:
          - ""
        resources:
          - nodes
        verbs:
          - get
      - apiGroups:
          - ""
        resources:
          - pods
        verbs:
          - get
          - list
        namespaced: true
      - apiGroups:
          - kubevirt.io
        resources:
          - virtualmachines
        verbs:
          - get
          - list
        namespaced: true
      - apiGroups:
          - kubevirt.io
        resources:
          - virtualmachineinstances
        verbs:
          - get
          - list
        namespaced: true
