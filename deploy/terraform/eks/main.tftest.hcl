mock_provider "aws" {
  mock_data "aws_caller_identity" {
    defaults = { account_id = "111122223333" }
  }
  mock_data "aws_partition" {
    defaults = { partition = "aws" }
  }
  mock_resource "aws_iam_role" {
    defaults = { arn = "arn:aws:iam::111122223333:role/kubewitness" }
  }
}

variables {
  region   = "eu-west-1"
  clusters = ["prod"]
}

run "pod_identity" {
  command = plan
  variables {
    host_cluster        = "prod"
    assumable_role_arns = ["arn:aws:iam::444455556666:role/kubewitness"]
  }
  assert {
    condition     = jsondecode(aws_iam_role.kubewitness.assume_role_policy).Statement[*].Principal.Service == ["pods.eks.amazonaws.com"]
    error_message = "Only Pod Identity may assume the role."
  }
  assert {
    condition = flatten(jsondecode(aws_iam_role_policy.read.policy).Statement[*].Resource) == [
      "arn:aws:logs:eu-west-1:111122223333:log-group:/aws/eks/prod/cluster:*", "arn:aws:iam::444455556666:role/kubewitness",
    ]
    error_message = "The role may use only the cluster's log group, and the other account's role."
  }
}

run "roles_for_service_accounts" {
  command = plan
  variables {
    oidc_provider_arn = "arn:aws:iam::111122223333:oidc-provider/oidc.eks.eu-west-1.amazonaws.com/id/A1"
  }
  assert {
    condition = one(jsondecode(aws_iam_role.kubewitness.assume_role_policy).Statement).Condition.StringEquals == {
      "oidc.eks.eu-west-1.amazonaws.com/id/A1:aud" = "sts.amazonaws.com"
      "oidc.eks.eu-west-1.amazonaws.com/id/A1:sub" = "system:serviceaccount:kubewitness:kubewitness"
    }
    error_message = "Only the release's service account may assume the role."
  }
  assert {
    condition     = length(aws_eks_pod_identity_association.kubewitness) == 0
    error_message = "Pod Identity is not needed."
  }
}

run "nobody_could_use_the_role" {
  command         = plan
  expect_failures = [aws_iam_role.kubewitness]
}
