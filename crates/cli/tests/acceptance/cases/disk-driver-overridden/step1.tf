resource "opennebula_image" "root" {
  name         = "acc-root"
  type         = "DATABLOCK"
  datastore_id = 1
  size         = 32
  dev_prefix   = "vd"
  format       = "raw"
}

resource "opennebula_image" "data" {
  name         = "acc-data"
  type         = "DATABLOCK"
  datastore_id = 1
  size         = 16
  dev_prefix   = "vd"
  format       = "raw"
}

resource "opennebula_virtual_machine" "vm" {
  name   = "acc-vm"
  cpu    = 0.1
  vcpu   = 1
  memory = 64

  os {
    arch = "x86_64"
    boot = "disk0"
  }

  disk {
    image_id = opennebula_image.root.id
    driver   = "qcow2"
    target   = "vda"
  }

  disk {
    image_id = opennebula_image.data.id
    driver   = "qcow2"
    target   = "vdb"
  }
}
