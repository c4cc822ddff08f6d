# Lets kubewitness poll the audit logs of EKS clusters in one account and Region. docs/managed-clusters.md shows its use.

terraform {
  required_version = ">= 1.3"
  required_providers {
    aws = { source = "hashicorp/aws", version = ">= 5.30" }
  }
}

variable "region" {
  description = "The Region of the watched clusters."
  type        = string
}

variable "clusters" {
  description = "The names of the clusters to watch. Each must have its audit log turned on."
  type        = list(string)
}

variable "host_cluster" {
  description = "The cluster that kubewitness runs in, if it is in this account. It needs the EKS Pod Identity Agent."
  type        = string
  default     = null
}

variable "oidc_provider_arn" {
  description = "For IAM roles for service accounts, in place of host_cluster: the IAM OIDC provider of the cluster that kubewitness runs in."
  type        = string
  default     = null

  validation {
    condition     = var.oidc_provider_arn == null || can(regex("^arn:[^:]+:iam::[0-9]+:oidc-provider/.+", var.oidc_provider_arn))
    error_message = "Give the provider's ARN, as in arn:aws:iam::111122223333:oidc-provider/oidc.eks.eu-west-1.amazonaws.com/id/EXAMPLE."
  }
}

variable "trusted_role_arns" {
  description = "Roles that may assume this one, such as that of a kubewitness in another account."
  type        = list(string)
  default     = []
}

variable "assumable_role_arns" {
  description = "The roles that this module has made in other accounts, for kubewitness to assume."
  type        = list(string)
  default     = []
}

variable "name" {
  description = "The name of the role."
  type        = string
  default     = "kubewitness"
}

variable "namespace" {
  description = "The namespace of the Helm release."
  type        = string
  default     = "kubewitness"
}

variable "service_account" {
  description = "The service account of the Helm release."
  type        = string
  default     = "kubewitness"
}

data "aws_caller_identity" "current" {}

data "aws_partition" "current" {}

locals {
  log_groups = "arn:${data.aws_partition.current.partition}:logs:${var.region}:${data.aws_caller_identity.current.account_id}:log-group"

  # Pod Identity tags its sessions, and the tags pass on to any role that is assumed from them.
  assume = ["sts:AssumeRole", "sts:TagSession"]

  trust = concat(
    [for cluster in compact([var.host_cluster]) : { Effect = "Allow", Action = local.assume, Principal = { Service = "pods.eks.amazonaws.com" } }],
    [for arn in var.trusted_role_arns : { Effect = "Allow", Action = local.assume, Principal = { AWS = arn } }],
    [for arn in compact([var.oidc_provider_arn]) : {
      Effect    = "Allow"
      Action    = ["sts:AssumeRoleWithWebIdentity"]
      Principal = { Federated = arn }
      Condition = { StringEquals = {
        "${split(":oidc-provider/", arn)[1]}:aud" = "sts.amazonaws.com"
        "${split(":oidc-provider/", arn)[1]}:sub" = "system:serviceaccount:${var.namespace}:${var.service_account}"
      } }
    }],
  )

  allow = concat(
    [{ Effect = "Allow", Action = ["logs:FilterLogEvents"], Resource = [for cluster in var.clusters : "${local.log_groups}:/aws/eks/${cluster}/cluster:*"] }],
    [for arn in var.assumable_role_arns : { Effect = "Allow", Action = local.assume, Resource = [arn] }],
  )
}

resource "aws_iam_role" "kubewitness" {
  name               = var.name
  assume_role_policy = jsonencode({ Version = "2012-10-17", Statement = local.trust })

  lifecycle {
    precondition {
      condition     = length(local.trust) > 0
      error_message = "Set host_cluster, oidc_provider_arn or trusted_role_arns, or nobody could use the role."
    }
  }
}

resource "aws_iam_role_policy" "read" {
  name   = "read-audit-logs"
  role   = aws_iam_role.kubewitness.id
  policy = jsonencode({ Version = "2012-10-17", Statement = local.allow })
}

resource "aws_eks_pod_identity_association" "kubewitness" {
  count           = var.host_cluster == null ? 0 : 1
  cluster_name    = var.host_cluster
  namespace       = var.namespace
  service_account = var.service_account
  role_arn        = aws_iam_role.kubewitness.arn
}

output "role_arn" {
  description = "The role that may read the logs."
  value       = aws_iam_role.kubewitness.arn
}
