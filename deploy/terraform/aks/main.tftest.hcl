# The provider checks the form of every ID, so the mocks need real ones.
mock_provider "azurerm" {
  mock_resource "azurerm_eventhub_namespace" {
    defaults = { id = "/subscriptions/0/resourceGroups/example/providers/Microsoft.EventHub/namespaces/example" }
  }
  mock_resource "azurerm_eventhub" {
    defaults = { id = "/subscriptions/0/resourceGroups/example/providers/Microsoft.EventHub/namespaces/example/eventhubs/kube-audit" }
  }
  mock_resource "azurerm_eventhub_namespace_authorization_rule" {
    defaults = { id = "/subscriptions/0/resourceGroups/example/providers/Microsoft.EventHub/namespaces/example/authorizationRules/azure-monitor" }
  }
  mock_resource "azurerm_user_assigned_identity" {
    defaults = { id = "/subscriptions/0/resourceGroups/example/providers/Microsoft.ManagedIdentity/userAssignedIdentities/kubewitness" }
  }
}

variables {
  resource_group       = "example"
  location             = "westeurope"
  event_hubs_namespace = "example"
  cluster_ids          = { prod = "/subscriptions/0/resourceGroups/example/providers/Microsoft.ContainerService/managedClusters/prod" }
  oidc_issuer_url      = "https://issuer.example.com/"
}

run "a_larger_hub" {
  command = plan
  variables {
    throughput_units = 4
  }
  assert {
    condition     = azurerm_eventhub_namespace.audit.capacity == 4
    error_message = "The namespace has the units that were asked for."
  }
  assert {
    condition     = output.namespace == "example.servicebus.windows.net"
    error_message = "The output is the host that the daemon connects to."
  }
}

run "too_many_units" {
  command = plan
  variables {
    throughput_units = 41
  }
  expect_failures = [var.throughput_units]
}
