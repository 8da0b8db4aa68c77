# Two VMs on a network of their own. Try it without a cloud:
#
#   terraform-provider-opennebula sandbox -- sh -c 'terraform apply && terraform destroy'

terraform {
  required_providers {
    opennebula = {
      source = "OpenNebula/opennebula"
    }
  }
}

# The endpoint and the credentials come from OPENNEBULA_ENDPOINT, _USERNAME and _PASSWORD.
provider "opennebula" {}

# An empty disk. To boot a system, give the URL of its image as `path` instead of `size`.
resource "opennebula_image" "root" {
  name         = "quickstart-root"
  datastore_id = 1
  type         = "DATABLOCK"
  size         = 64
}

resource "opennebula_security_group" "web" {
  name = "quickstart-web"

  rule {
    rule_type = "INBOUND"
    protocol  = "TCP"
    range     = "22,80,443"
  }

  rule {
    rule_type = "OUTBOUND"
    protocol  = "ALL"
  }
}

resource "opennebula_virtual_network" "lan" {
  name         = "quickstart-lan"
  gateway      = "192.0.2.1"
  network_mask = "255.255.255.0"

  # This driver enforces security groups. The default group would let everything through.
  type            = "fw"
  security_groups = []
}

resource "opennebula_virtual_network_address_range" "lan" {
  virtual_network_id = opennebula_virtual_network.lan.id
  ip4                = "192.0.2.10"
  size               = 16
}

resource "opennebula_virtual_machine" "web" {
  count = 2

  name   = "quickstart-web-${count.index}"
  cpu    = 0.1
  memory = 128

  # With no system, nothing would answer a request to shut down.
  hard_shutdown = true

  context = {
    NETWORK      = "YES"
    SET_HOSTNAME = "$NAME"
  }

  disk {
    image_id = opennebula_image.root.id
  }

  nic {
    # Taking the ID from the range makes the VM wait until there are addresses.
    network_id      = opennebula_virtual_network_address_range.lan.virtual_network_id
    security_groups = [opennebula_security_group.web.id]
  }
}

output "addresses" {
  value = { for vm in opennebula_virtual_machine.web : vm.name => vm.ip }
}
