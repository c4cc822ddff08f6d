mock_provider "google" {
  mock_data "google_project" {
    defaults = { number = "1234" }
  }
  mock_resource "google_logging_project_sink" {
    defaults = { writer_identity = "serviceAccount:sink@example.com" }
  }
}

run "two_clusters" {
  command = plan
  variables {
    project  = "example"
    clusters = ["prod", "staging"]
  }
  assert {
    condition     = endswith(google_logging_project_sink.audit.filter, " AND resource.labels.cluster_name=(\"prod\" OR \"staging\")")
    error_message = "The sink takes only the clusters that are named."
  }
  assert {
    condition     = endswith(google_pubsub_subscription_iam_member.kubewitness.member, "/1234/locations/global/workloadIdentityPools/example.svc.id.goog/subject/ns/kubewitness/sa/kubewitness")
    error_message = "The release's service account reads the subscription."
  }
}
