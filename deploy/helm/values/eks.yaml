# Values for EKS, to go with deploy/terraform/eks. docs/managed-clusters.md has the steps.
config:
  sources:
    eks:
      cloudwatch:
        region: eu-west-1
        clusters: [prod]

# The cluster that kubewitness itself runs in. Set enabled to false if that is not one of those above.
clusterAccess:
  cluster: prod

# Pod Identity needs nothing here. With IAM roles for service accounts, give the module oidc_provider_arn,
# and name its output role_arn:
# serviceAccount:
#   annotations:
#     eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/kubewitness
