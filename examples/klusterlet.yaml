# The agents that join this cluster to an Open Cluster Management hub.
# They also need the hub's bootstrap kubeconfig, once Pawl has created their namespace:
#   kubectl -n open-cluster-management-agent create secret generic bootstrap-hub-kubeconfig --from-file=kubeconfig
apiVersion: operator.open-cluster-management.io/v1
kind: Klusterlet
metadata:
  name: klusterlet
spec:
  clusterName: edge-1
  deployOption:
    mode: Singleton
  imagePullSpec: quay.io/open-cluster-management/registration-operator:v1.3.1
