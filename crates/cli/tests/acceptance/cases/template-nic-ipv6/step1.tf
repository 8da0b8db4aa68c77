resource "opennebula_virtual_network" "lan" {
  name   = "acc-lan"
  type   = "dummy"
  bridge = "tn6-lan"
}

resource "opennebula_virtual_network_address_range" "lan" {
  virtual_network_id = opennebula_virtual_network.lan.id
  ar_type            = "IP4_6"
  ip4                = "192.0.2.10"
  global_prefix      = "2001:db8:0:6::"
  size               = 4
}

resource "opennebula_template" "tpl" {
  name   = "acc-tpl"
  cpu    = 0.1
  vcpu   = 1
  memory = 64

  nic {
    network_id = opennebula_virtual_network_address_range.lan.virtual_network_id
  }
}

resource "opennebula_virtual_machine" "vm" {
  name        = "acc-vm"
  template_id = opennebula_template.tpl.id
}

output "v4" {
  value = opennebula_virtual_machine.vm.ip
}

output "v6" {
  value = opennebula_virtual_machine.vm.ip6_global
}
