# Written by "npm run build".
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: zonedisruptionbudgets.zonecontrol.k8s.aws
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
spec:
  group: zonecontrol.k8s.aws
  scope: Namespaced
  names:
    kind: ZoneDisruptionBudget
    listKind: ZoneDisruptionBudgetList
    plural: zonedisruptionbudgets
    singular: zonedisruptionbudget
    shortNames:
      - zdb
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Allowed
          type: string
          jsonPath: .status.disruptionsAllowed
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
          description: Lets evictions and rollouts disrupt several pods at once, but in only one zone.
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
                selector:
                  type: object
                  x-kubernetes-map-type: atomic
                  description: The pods that the budget covers, in this namespace.
                  properties:
                    matchLabels:
                      type: object
                      additionalProperties:
                        type: string
                    matchExpressions:
                      type: array
                      items:
                        type: object
                        required:
                          - key
                          - operator
                        properties:
                          key:
                            type: string
                          operator:
                            type: string
                            enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                          values:
                            type: array
                            items:
                              type: string
                maxUnavailable:
                  pattern: ^\d{1,9}%$
                  anyOf:
                    - type: integer
                    - type: string
                  description: "How many pods of one zone may be down: a number, or a percentage of the pods in all zones."
                  x-kubernetes-int-or-string: true
                dryRun:
                  description: Keep the status, and refuse nothing.
                  type: boolean
            status:
              type: object
              default: {}
              properties:
                expectedPods:
                  type: object
                  description: Pods in each zone, including those that are missing from it.
                  additionalProperties:
                    type: integer
                    format: int32
                desiredHealthy:
                  type: object
                  description: How many pods of each zone must stay healthy.
                  additionalProperties:
                    type: integer
                    format: int32
                currentHealthy:
                  type: object
                  description: Pods in each zone that are ready, and not about to be deleted.
                  additionalProperties:
                    type: integer
                    format: int32
                currentUnhealthy:
                  type: object
                  description: The other pods of each zone.
                  additionalProperties:
                    type: integer
                    format: int32
                disruptionsAllowed:
                  type: object
                  description: How many more pods of each zone may be disrupted now.
                  additionalProperties:
                    type: integer
                    format: int32
                disruptedPods:
                  description: Pods that are about to be evicted or replaced, and when that was allowed.
                  type: object
                  additionalProperties:
                    type: string
                    format: date-time
                disruptedPodUids:
                  description: The uids of those pods, which tell them from their replacements.
                  type: object
                  additionalProperties:
                    type: string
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
