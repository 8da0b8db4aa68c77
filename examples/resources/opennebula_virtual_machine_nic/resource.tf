resource "opennebula_virtual_machine" "db" {
  name   = "db"
  cpu    = 0.1
  memory = 128
}

resource "opennebula_virtual_network" "replication" {
  name = "replication"
}

resource "opennebula_virtual_network_address_range" "replication" {
  virtual_network_id = opennebula_virtual_network.replication.id
  ip4                = "198.51.100.10"
  size               = 8
}

resource "opennebula_virtual_machine_nic" "replication" {
  virtual_machine_id = opennebula_virtual_machine.db.id
  network_id         = opennebula_virtual_network_address_range.replication.virtual_network_id
  model              = "virtio"
}
