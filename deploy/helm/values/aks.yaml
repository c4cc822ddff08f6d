# Values for AKS, to go with deploy/terraform/aks. docs/managed-clusters.md has the steps.
config:
  sources:
    aks:
      eventHubs:
        namespace: example.servicebus.windows.net
        hub: kube-audit

serviceAccount:
  annotations:
    # The module's client_id output.
    azure.workload.identity/client-id: 00000000-0000-0000-0000-000000000000
podLabels:
  azure.workload.identity/use: "true"

# The cluster that kubewitness itself runs in, in lower case. Set enabled to false if that is not
# one that it watches.
clusterAccess:
  cluster: prod
