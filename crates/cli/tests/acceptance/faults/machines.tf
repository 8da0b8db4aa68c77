# What most people manage. The test sets `local.step` to 1, and then to 2.

resource "opennebula_image" "root" {
  name         = "acc-root"
  datastore_id = 1
  type         = "DATABLOCK"
  size         = 8
}

resource "opennebula_image" "copy" {
  name             = "acc-copy"
  datastore_id     = 1
  clone_from_image = opennebula_image.root.id
  persistent       = true
}

resource "opennebula_security_group" "fw" {
  name = "acc-fw"
  rule {
    protocol  = "TCP"
    rule_type = "INBOUND"
    range     = 80 + local.step
  }
}

resource "opennebula_virtual_network" "lan" {
  name = "acc-lan"
}

resource "opennebula_virtual_network_address_range" "lan" {
  virtual_network_id = opennebula_virtual_network.lan.id
  ip4                = "10.0.0.1"
  size               = 50 * local.step
  hold_ips           = ["10.0.0.4${local.step}"]
}

resource "opennebula_template" "base" {
  name   = "acc-base"
  cpu    = 0.01
  memory = 8
}

resource "opennebula_virtual_machine" "vm" {
  name        = "acc-vm"
  template_id = opennebula_template.base.id
  memory      = 8 * local.step
  permissions = "6${local.step}0"
  context     = { STEP = local.step }
  tags        = { "step${local.step}" = "yes" }
  disk {
    image_id = opennebula_image.root.id
    size     = 8 * local.step
  }
  disk {
    image_id = opennebula_image.copy.id
    target   = local.step == 1 ? "vdb" : "vdc"
  }
  nic {
    network_id      = opennebula_virtual_network_address_range.lan.virtual_network_id
    ip              = "10.0.0.${local.step}"
    security_groups = [opennebula_security_group.fw.id]
  }
}
