# What an administrator manages. The test sets `local.step` to 1, and then to 2.

resource "opennebula_cluster" "rack" {
  name = "acc-rack-${local.step}"
}

resource "opennebula_host" "node" {
  name       = "acc-node"
  type       = "custom"
  cluster_id = local.step == 1 ? opennebula_cluster.rack.id : 0
  custom {
    information    = "dummy"
    virtualization = "dummy"
  }
}

resource "opennebula_datastore" "images" {
  name        = "acc-images"
  type        = "image"
  cluster_ids = local.step == 1 ? [opennebula_cluster.rack.id] : [0]
  custom {
    datastore = "dummy"
    transfer  = "dummy"
  }
}

resource "opennebula_group" "team" {
  name = "acc-team"
  tags = { step = local.step }
}

resource "opennebula_user" "ann" {
  name          = "acc-ann"
  password      = "password-${local.step}"
  primary_group = opennebula_group.team.id
}

resource "opennebula_group_admins" "team" {
  group_id  = opennebula_group.team.id
  users_ids = [opennebula_user.ann.id]
}

resource "opennebula_user_quotas" "ann" {
  user_id = opennebula_user.ann.id
  vm {
    vms = local.step
  }
}

resource "opennebula_acl" "team" {
  user     = "@${opennebula_group.team.id}"
  resource = "IMAGE/*"
  rights   = local.step == 1 ? "USE" : "USE+MANAGE"
}

resource "opennebula_virtual_data_center" "team" {
  name      = "acc-team"
  group_ids = [opennebula_group.team.id]
  zones {
    datastore_ids = [local.step]
  }
}

resource "opennebula_virtual_machine_group" "shop" {
  name = "acc-shop"
  role {
    name = "tier${local.step}"
  }
}

resource "opennebula_virtual_network_template" "lan" {
  name = "acc-lan"
  address_range {
    ip4  = "192.0.2.10"
    size = 50
  }
}

resource "opennebula_virtual_network" "lan" {
  name        = "acc-lan"
  template_id = opennebula_virtual_network_template.lan.id
}

resource "opennebula_virtual_network" "reserved" {
  name             = "acc-reserved"
  reservation_vnet = opennebula_virtual_network.lan.id
  reservation_size = 4
}
