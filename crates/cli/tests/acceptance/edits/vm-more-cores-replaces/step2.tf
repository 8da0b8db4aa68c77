resource "opennebula_virtual_machine" "vm" {
  name   = "acc-vm"
  cpu    = 0.1
  memory = 64
  vcpu   = 4
  topology {
    sockets = 1
    cores   = 4
    threads = 1
  }
}
