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
  principals = concat(
    [for service in ["pods.eks.amazonaws.com"] : { type = "Service", identifier = service } if var.host_cluster != null],
    [for arn in var.trusted_role_arns : { type = "AWS", identifier = arn }],
  )
}

data "aws_iam_policy_document" "trust" {
  dynamic "statement" {
    for_each = local.principals
    content {
      # Pod Identity tags its sessions, and the tags pass on to any role that is assumed from them.
      actions = ["sts:AssumeRole", "sts:TagSession"]
      principals {
        type        = statement.value.type
        identifiers = [statement.value.identifier]
      }
    }
  }
}

data "aws_iam_policy_document" "read" {
  statement {
    actions   = ["logs:FilterLogEvents"]
    resources = [for cluster in var.clusters : "${local.log_groups}:/aws/eks/${cluster}/cluster:*"]
  }
  dynamic "statement" {
    for_each = var.assumable_role_arns
    content {
      actions   = ["sts:AssumeRole", "sts:TagSession"]
      resources = [statement.value]
    }
  }
}

resource "aws_iam_role" "kubewitness" {
  name               = var.name
  assume_role_policy = data.aws_iam_policy_document.trust.json

  lifecycle {
    precondition {
      condition     = length(local.principals) > 0
      error_message = "Set host_cluster or trusted_role_arns, or nobody could use the role."
    }
  }
}

resource "aws_iam_role_policy" "read" {
  name   = "read-audit-logs"
  role   = aws_iam_role.kubewitness.id
  policy = data.aws_iam_policy_document.read.json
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
