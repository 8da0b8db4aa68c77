resource "opennebula_image" "disk" {
  name         = "acc-disk"
  type         = "DATABLOCK"
  datastore_id = 1
  size         = 16
}

resource "opennebula_virtual_network" "lan" {
  name   = "acc-lan"
  type   = "dummy"
  bridge = "gone-lan"
}

resource "opennebula_security_group" "fw" {
  name = "acc-fw"

  rule {
    protocol  = "TCP"
    rule_type = "INBOUND"
    range     = "8080"
  }
}

resource "opennebula_template" "tpl" {
  name   = "acc-tpl"
  cpu    = 0.1
  vcpu   = 1
  memory = 64
}
