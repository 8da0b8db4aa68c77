# A tenant: a group with an administrator, a network of its own, and quotas.
# Apply it as oneadmin. Try it without a cloud:
#
#   terraform-provider-opennebula sandbox -- sh -c 'terraform apply && terraform destroy'

terraform {
  # For the write-only password.
  required_version = ">= 1.11"

  required_providers {
    opennebula = {
      source = "OpenNebula/opennebula"
    }
  }
}

variable "tenant" {
  description = "The tenant's name, which starts the name of everything here."
  type        = string
  default     = "acme"
}

variable "admin_password" {
  description = "The first password of the tenant's administrator. No plan or state holds it."
  type        = string
  sensitive   = true
  ephemeral   = true
}

variable "subnet" {
  description = "The tenant's addresses. The first is the gateway's."
  type        = string
  default     = "192.0.2.0/24"
}

variable "zone_id" {
  description = "The zone that the provider works in. It is 0 unless the cloud is a federation."
  type        = number
  default     = 0
}

variable "max_vms" {
  description = "How many VMs the tenant may have. The other quotas grow with it."
  type        = number
  default     = 20
}

locals {
  system_datastore = 0
  image_datastore  = 1
}

resource "opennebula_group" "tenant" {
  name       = var.tenant
  can_create = ["VM", "IMAGE", "TEMPLATE", "DOCUMENT", "SECGROUP", "VMGROUP", "BACKUPJOB"]

  # The default virtual data center would open every network to the tenant.
  exclude_from_default_vdc = true
}

resource "opennebula_user" "admin" {
  name          = "${var.tenant}-admin"
  primary_group = opennebula_group.tenant.id

  password_wo         = var.admin_password
  password_wo_version = 1 # raise it to set the password again
}

# The administrator adds the tenant's other users.
resource "opennebula_group_admins" "tenant" {
  group_id  = opennebula_group.tenant.id
  users_ids = [opennebula_user.admin.id]
}

# It stays oneadmin's, so the tenant cannot change it. Groups that are still in the default virtual
# data center may use it too. To separate traffic on the wire, use the type "802.1Q" or "vxlan".
resource "opennebula_virtual_network" "tenant" {
  name         = "${var.tenant}-lan"
  type         = "bridge"
  gateway      = cidrhost(var.subnet, 1)
  network_mask = cidrnetmask(var.subnet)
}

resource "opennebula_virtual_network_address_range" "tenant" {
  virtual_network_id = opennebula_virtual_network.tenant.id
  ip4                = cidrhost(var.subnet, 10)
  size               = 2 * var.max_vms
}

resource "opennebula_group_quotas" "tenant" {
  group_id = opennebula_group.tenant.id

  vm {
    vms              = var.max_vms
    cpu              = 2 * var.max_vms
    memory           = 4096 * var.max_vms
    system_disk_size = 51200 * var.max_vms
  }

  datastore {
    id   = local.image_datastore
    size = 20480 * var.max_vms
  }

  network {
    id     = opennebula_virtual_network.tenant.id
    leases = 2 * var.max_vms
  }
}

# Hosts and datastores are listed apart, since a whole cluster would bring its networks too.
resource "opennebula_virtual_data_center" "tenant" {
  name = var.tenant

  # Taking the ID from the quotas gives access only once the limits are in force.
  group_ids = [opennebula_group_quotas.tenant.group_id]

  zones {
    id            = var.zone_id
    host_ids      = [-10] # every host
    datastore_ids = [local.system_datastore, local.image_datastore]
    vnet_ids      = [opennebula_virtual_network.tenant.id]
  }
}

output "admin" {
  value = opennebula_user.admin.name
}

output "network_id" {
  value = opennebula_virtual_network.tenant.id
}
