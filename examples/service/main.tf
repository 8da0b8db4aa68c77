# A database and its web servers as one OneFlow service, on addresses reserved for it.

terraform {
  required_providers {
    opennebula = { source = "OpenNebula/opennebula" }
  }
}

variable "web_servers" {
  description = "How many web servers to run. A change scales the service in place."
  type        = number
  default     = 2
}

resource "opennebula_virtual_network" "campus" {
  name   = "campus"
  type   = "dummy"
  bridge = "br0"
}

resource "opennebula_virtual_network_address_range" "campus" {
  virtual_network_id = opennebula_virtual_network.campus.id
  ar_type            = "IP4"
  ip4                = "192.0.2.10"
  size               = 100
}

resource "opennebula_template" "node" {
  name   = "shop-node"
  cpu    = 0.1
  memory = 128
}

locals {
  node = {
    type              = "vm"
    template_id       = opennebula_template.node.id
    template_contents = { NIC = [{ NETWORK_ID = "$private" }] }
    cardinality       = 1
  }
}

resource "opennebula_service_template" "shop" {
  name = "shop"
  template = jsonencode({
    name       = "shop"
    deployment = "straight"
    networks   = { private = "M|network|Between the roles| |id:" }
    roles = [
      merge(local.node, { name = "db" }),
      merge(local.node, { name = "web", parents = ["db"], min_vms = 1, max_vms = 7 }),
    ]
  })
}

resource "opennebula_service" "shop" {
  name        = "shop-staging"
  template_id = opennebula_service_template.shop.id

  extra_template = jsonencode({
    networks_values = [{
      private = {
        # Taken from the range, so that the addresses exist first.
        reserve_from = opennebula_virtual_network_address_range.campus.virtual_network_id
        extra        = "SIZE=8"
      }
    }]
    roles = [{ name = "web", cardinality = var.web_servers }]
  })
}

output "vms" {
  description = "The IDs of each role's VMs."
  value       = { for role in opennebula_service.shop.roles : role.name => role.nodes }
}

output "network" {
  description = "The ID of the reservation."
  value       = opennebula_service.shop.networks["private"]
}
