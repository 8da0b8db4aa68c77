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
