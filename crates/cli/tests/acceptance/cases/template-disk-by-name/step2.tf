resource "opennebula_image" "root" {
  name         = "acc-root"
  type         = "DATABLOCK"
  datastore_id = 1
  size         = 16
}

resource "opennebula_template" "tpl" {
  name   = "acc-tpl"
  cpu    = 0.1
  vcpu   = 1
  memory = 64

  template_section {
    name = "DISK"
    elements = {
      IMAGE       = opennebula_image.root.name
      IMAGE_UNAME = opennebula_image.root.uname
    }
  }
}

data "opennebula_template" "found" {
  name = opennebula_template.tpl.name
}

resource "opennebula_virtual_machine" "vm" {
  name        = "acc-vm"
  template_id = data.opennebula_template.found.id

  disk {
    image_id = data.opennebula_template.found.disk[0].image_id
    size     = 64
  }
}
