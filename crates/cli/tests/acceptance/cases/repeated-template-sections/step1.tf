resource "opennebula_template" "tpl" {
  name   = "acc-tpl"
  cpu    = 0.1
  vcpu   = 1
  memory = 64

  template_section {
    name = "PCI"
    elements = {
      SHORT_ADDRESS = "3b:00.0"
    }
  }

  template_section {
    name = "PCI"
    elements = {
      SHORT_ADDRESS = "3b:00.1"
    }
  }
}
