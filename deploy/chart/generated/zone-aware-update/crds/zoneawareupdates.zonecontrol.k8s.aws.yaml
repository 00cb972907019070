# Written by "npm run build".
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: zoneawareupdates.zonecontrol.k8s.aws
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
spec:
  group: zonecontrol.k8s.aws
  scope: Namespaced
  names:
    kind: ZoneAwareUpdate
    listKind: ZoneAwareUpdateList
    plural: zoneawareupdates
    singular: zoneawareupdate
    shortNames:
      - zau
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      selectableFields:
        - jsonPath: .spec.statefulset
      additionalPrinterColumns:
        - name: StatefulSet
          type: string
          jsonPath: .spec.statefulset
        - name: Step
          type: integer
          jsonPath: .status.updateStep
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
      schema:
        openAPIV3Schema:
          type: object
          description: Rolls an OnDelete StatefulSet out in growing batches, one zone at a time.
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
                statefulset:
                  type: string
                  description: The StatefulSet to roll, in this namespace.
                maxUnavailable:
                  pattern: ^\d{1,9}%$
                  anyOf:
                    - type: integer
                    - type: string
                  description: 'The largest batch: a number of pods, or a percentage of replicas such as "25%".'
                  x-kubernetes-int-or-string: true
                exponentialFactor:
                  default: "2.0"
                  description: How fast batches grow from one pod, as a quoted number. "0" starts at maxUnavailable.
                  type: string
                  pattern: ^\+?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?$
                pauseRolloutAlarm:
                  description: A CloudWatch alarm that pauses the rollout.
                  type: string
                ignoreAlarm:
                  description: Carry on whatever pauseRolloutAlarm says.
                  type: boolean
                dryRun:
                  description: Report the first batch and delete nothing.
                  type: boolean
            status:
              type: object
              default: {}
              properties:
                currentRevision:
                  type: string
                  description: The last revision that every pod ran.
                updateRevision:
                  type: string
                  description: The revision being rolled out.
                oldReplicas:
                  type: object
                  description: Old pods in each zone, counted before the last batch was deleted.
                  additionalProperties:
                    type: integer
                    format: int32
                updateStep:
                  type: integer
                  description: Batches deleted in this rollout; 0 once it has finished.
                  format: int32
                deletedReplicas:
                  type: integer
                  description: The size of the last batch.
                  format: int32
                pausedRollout:
                  type: boolean
                  description: An alarm or a query holds the rollout.
                observedGeneration:
                  type: integer
                  format: int64
                  default: -1
                  description: The generation that the conditions describe.
                conditions:
                  type: array
                  description: Ready, and while it is False either Reconciling or Stalled.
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
