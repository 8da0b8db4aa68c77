resource "opennebula_virtual_machine" "vm" {
  name   = "acc-vm"
  cpu    = 0.1
  vcpu   = 1
  memory = 64
  lock   = "USE"
}
