# Sends the audit logs of GKE clusters to a Pub/Sub subscription that kubewitness may read. docs/managed-clusters.md shows its use.

terraform {
  required_version = ">= 1.3"
  required_providers {
    google = { source = "hashicorp/google", version = ">= 5.0" }
  }
}

variable "project" {
  description = "The project of the watched clusters, and of the cluster that kubewitness runs in."
  type        = string
}

variable "clusters" {
  description = "The names of the clusters to watch. An empty list means every cluster in the project."
  type        = list(string)
  default     = []
}

variable "name" {
  description = "The name of the log sink, the topic and the subscription."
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

data "google_project" "this" {
  project_id = var.project
}

locals {
  identity_pool = "projects/${data.google_project.this.number}/locations/global/workloadIdentityPools/${var.project}.svc.id.goog"
  cluster_names = join(" OR ", [for cluster in var.clusters : "\"${cluster}\""])
  filter = join(" AND ", compact([
    "resource.type=\"k8s_cluster\"",
    "protoPayload.serviceName=\"k8s.io\"",
    length(var.clusters) == 0 ? "" : "resource.labels.cluster_name=(${local.cluster_names})",
  ]))
}

resource "google_pubsub_topic" "audit" {
  project = var.project
  name    = var.name
}

resource "google_logging_project_sink" "audit" {
  project                = var.project
  name                   = var.name
  destination            = "pubsub.googleapis.com/${google_pubsub_topic.audit.id}"
  filter                 = local.filter
  unique_writer_identity = true
}

resource "google_pubsub_topic_iam_member" "sink" {
  project = var.project
  topic   = google_pubsub_topic.audit.name
  role    = "roles/pubsub.publisher"
  member  = google_logging_project_sink.audit.writer_identity
}

resource "google_pubsub_subscription" "kubewitness" {
  project                    = var.project
  name                       = var.name
  topic                      = google_pubsub_topic.audit.id
  message_retention_duration = "604800s"

  # By default, a subscription that nobody reads for 31 days is deleted.
  expiration_policy {
    ttl = ""
  }
}

resource "google_pubsub_subscription_iam_member" "kubewitness" {
  project      = var.project
  subscription = google_pubsub_subscription.kubewitness.name
  role         = "roles/pubsub.subscriber"
  member       = "principal://iam.googleapis.com/${local.identity_pool}/subject/ns/${var.namespace}/sa/${var.service_account}"
}

output "subscription" {
  description = "The value for pubsub.subscription in the daemon's config."
  value       = google_pubsub_subscription.kubewitness.id
}
