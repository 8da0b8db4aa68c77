# Web servers on a private network, behind a pair of routers that share one public address.
# The routers' context is that of OpenNebula's "Service Virtual Router" appliance.

terraform {
  required_providers {
    opennebula = { source = "OpenNebula/opennebula" }
  }
}

variable "router_image_id" {
  description = "The virtual router appliance's image."
  type        = number
}

variable "server_image_id" {
  description = "An image that serves HTTP on port 8080."
  type        = number
}

variable "servers" {
  description = "How many web servers to run."
  type        = number
  default     = 2
}

locals {
  public_address = "203.0.113.10"
  gateway        = "10.20.0.1"
}

resource "opennebula_virtual_network" "public" {
  name = "public"
}

resource "opennebula_virtual_network_address_range" "public" {
  virtual_network_id = opennebula_virtual_network.public.id
  ip4                = local.public_address
  size               = 1
}

resource "opennebula_virtual_network" "private" {
  name         = "private"
  gateway      = local.gateway
  network_mask = "255.255.255.0"
}

resource "opennebula_virtual_network_address_range" "private" {
  virtual_network_id = opennebula_virtual_network.private.id
  ip4                = local.gateway
  size               = 254
}

resource "opennebula_virtual_router_instance_template" "balancer" {
  name   = "balancer"
  cpu    = 0.1
  memory = 256

  context = {
    NETWORK = "YES"
  }

  disk {
    image_id = var.router_image_id
  }
}

resource "opennebula_virtual_router" "balancer" {
  name                 = "balancer"
  instance_template_id = opennebula_virtual_router_instance_template.balancer.id
}

resource "opennebula_virtual_router_nic" "public" {
  virtual_router_id = opennebula_virtual_router.balancer.id
  network_id        = opennebula_virtual_network_address_range.public.virtual_network_id
  floating_ip       = true
  floating_only     = true
}

resource "opennebula_virtual_router_nic" "private" {
  virtual_router_id = opennebula_virtual_router.balancer.id
  network_id        = opennebula_virtual_network_address_range.private.virtual_network_id
  floating_ip       = true
  ip                = local.gateway
}

resource "opennebula_virtual_machine" "web" {
  count  = var.servers
  name   = "web-${count.index}"
  cpu    = 0.1
  memory = 128

  context = {
    NETWORK = "YES"
  }

  disk {
    image_id = var.server_image_id
  }

  nic {
    # Taking the ID from the router's NIC leaves the gateway's address to it.
    network_id = opennebula_virtual_router_nic.private.network_id
  }
}

resource "opennebula_virtual_router_instance" "balancer" {
  count             = 2
  name              = "balancer-${count.index}"
  virtual_router_id = opennebula_virtual_router.balancer.id

  # A change in the number of servers reaches the running routers.
  context = merge(
    {
      ONEAPP_VNF_HAPROXY_ENABLED     = "YES"
      ONEAPP_VNF_HAPROXY_LB0_IP      = opennebula_virtual_router_nic.public.ip
      ONEAPP_VNF_HAPROXY_LB0_PORT    = "80"
      ONEAPP_VNF_NAT4_ENABLED        = "YES"
      ONEAPP_VNF_NAT4_INTERFACES_OUT = "eth${opennebula_virtual_router_nic.public.id}"
    },
    [for index, server in opennebula_virtual_machine.web : {
      "ONEAPP_VNF_HAPROXY_LB0_SERVER${index}_HOST" = server.ip
      "ONEAPP_VNF_HAPROXY_LB0_SERVER${index}_PORT" = "8080"
    }]...
  )
}

output "url" {
  value = "http://${opennebula_virtual_router_nic.public.ip}/"
}
