resource "opennebula_virtual_machine" "vm" {
  name   = "acc-vm"
  cpu    = 0.1
  memory = 64
}

resource "opennebula_virtual_machine_snapshot" "before" {
  virtual_machine_id = opennebula_virtual_machine.vm.id
  name               = "before"
}
