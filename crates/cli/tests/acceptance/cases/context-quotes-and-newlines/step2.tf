locals {
  quoted = "say \"hello\", then [wait]"
  lines  = "first line\nsecond line"
  path   = "C:\\data\\new"
}

resource "opennebula_template" "tpl" {
  name   = "acc-tpl"
  cpu    = 0.1
  vcpu   = 1
  memory = 64

  context = {
    QUOTED  = local.quoted
    WINPATH = local.path
  }
}

resource "opennebula_virtual_machine" "vm" {
  name        = "acc-vm"
  template_id = opennebula_template.tpl.id

  context = {
    LINES = local.lines
    ROUND = "2"
  }
}
