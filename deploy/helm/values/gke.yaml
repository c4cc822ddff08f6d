# Values for GKE, to go with deploy/terraform/gke. docs/managed-clusters.md has the steps.
config:
  sources:
    gke:
      pubsub:
        subscription: projects/example/subscriptions/kubewitness

# The cluster that kubewitness itself runs in. Set enabled to false if that is not one that it watches.
clusterAccess:
  cluster: prod
