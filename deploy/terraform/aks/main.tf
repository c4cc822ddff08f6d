# Sends the audit logs of AKS clusters to an event hub that kubewitness may read. docs/managed-clusters.md shows its use.

terraform {
  required_version = ">= 1.3"
  required_providers {
    azurerm = { source = "hashicorp/azurerm", version = "~> 4.12" }
  }
}

variable "resource_group" {
  description = "The resource group for the event hub and the identity."
  type        = string
}

variable "location" {
  description = "The region of the watched clusters. A diagnostic setting can only send to a hub in its own region."
  type        = string
}

variable "event_hubs_namespace" {
  description = "A name for the new Event Hubs namespace. It must be unique in all of Azure."
  type        = string
}

variable "cluster_ids" {
  description = "The resource IDs of the clusters to watch, under keys of your choice."
  type        = map(string)
}

variable "oidc_issuer_url" {
  description = "The OIDC issuer of the cluster that kubewitness runs in. That cluster needs workload identity turned on."
  type        = string
}

variable "category" {
  description = "The log to send. kube-audit adds get and list, which only some security rules need, and is many times larger."
  type        = string
  default     = "kube-audit-admin"
}

variable "throughput_units" {
  description = "The hub's throughput units. Each takes 1 MB a second, and what the clusters send beyond that is delayed or lost."
  type        = number
  default     = 1

  validation {
    condition     = var.throughput_units >= 1 && var.throughput_units <= 40 && floor(var.throughput_units) == var.throughput_units
    error_message = "The Standard tier has from 1 to 40 throughput units."
  }
}

variable "name" {
  description = "The name of the identity and of the diagnostic settings."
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

resource "azurerm_eventhub_namespace" "audit" {
  name                = var.event_hubs_namespace
  resource_group_name = var.resource_group
  location            = var.location
  # The Basic tier has no Kafka endpoint.
  sku      = "Standard"
  capacity = var.throughput_units
}

resource "azurerm_eventhub" "audit" {
  name              = "kube-audit"
  namespace_id      = azurerm_eventhub_namespace.audit.id
  partition_count   = 2
  message_retention = 7
}

# Azure Monitor asks for all three rights on the namespace. kubewitness never gets this rule's key.
resource "azurerm_eventhub_namespace_authorization_rule" "monitor" {
  name                = "azure-monitor"
  namespace_name      = azurerm_eventhub_namespace.audit.name
  resource_group_name = var.resource_group
  listen              = true
  send                = true
  manage              = true
}

resource "azurerm_monitor_diagnostic_setting" "audit" {
  for_each                       = var.cluster_ids
  name                           = var.name
  target_resource_id             = each.value
  eventhub_name                  = azurerm_eventhub.audit.name
  eventhub_authorization_rule_id = azurerm_eventhub_namespace_authorization_rule.monitor.id

  enabled_log {
    category = var.category
  }
}

resource "azurerm_user_assigned_identity" "kubewitness" {
  name                = var.name
  resource_group_name = var.resource_group
  location            = var.location
}

resource "azurerm_federated_identity_credential" "kubewitness" {
  name                = var.name
  resource_group_name = var.resource_group
  parent_id           = azurerm_user_assigned_identity.kubewitness.id
  issuer              = var.oidc_issuer_url
  audience            = ["api://AzureADTokenExchange"]
  subject             = "system:serviceaccount:${var.namespace}:${var.service_account}"
}

resource "azurerm_role_assignment" "read" {
  scope                = azurerm_eventhub.audit.id
  role_definition_name = "Azure Event Hubs Data Receiver"
  principal_id         = azurerm_user_assigned_identity.kubewitness.principal_id
  principal_type       = "ServicePrincipal"
}

output "client_id" {
  description = "The value for the service account's annotation azure.workload.identity/client-id."
  value       = azurerm_user_assigned_identity.kubewitness.client_id
}

output "namespace" {
  description = "The value for eventHubs.namespace in the daemon's config."
  value       = "${azurerm_eventhub_namespace.audit.name}.servicebus.windows.net"
}
