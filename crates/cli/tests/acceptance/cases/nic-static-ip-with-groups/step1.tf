resource "opennebula_virtual_network" "lan" {
  name   = "acc-lan"
  type   = "dummy"
  bridge = "nsi-lan"
}

resource "opennebula_virtual_network_address_range" "lan" {
  virtual_network_id = opennebula_virtual_network.lan.id
  ar_type            = "IP4"
  ip4                = "192.0.2.10"
  size               = 32
}

resource "opennebula_security_group" "ssh" {
  name = "acc-ssh"

  rule {
    protocol  = "TCP"
    rule_type = "INBOUND"
    range     = "22"
  }
}

resource "opennebula_virtual_machine" "vm" {
  name   = "acc-vm"
  cpu    = 0.1
  vcpu   = 1
  memory = 64

  nic {
    network_id      = opennebula_virtual_network_address_range.lan.virtual_network_id
    ip              = "192.0.2.21"
    security_groups = [opennebula_security_group.ssh.id]
  }
}

output "address" {
  value = opennebula_virtual_machine.vm.nic[0].computed_ip
}
