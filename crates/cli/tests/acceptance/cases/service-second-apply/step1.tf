resource "opennebula_virtual_network" "lan" {
  name   = "acc-lan"
  type   = "dummy"
  bridge = "acc-lan"
}

resource "opennebula_virtual_network_address_range" "lan" {
  virtual_network_id = opennebula_virtual_network.lan.id
  ar_type            = "IP4"
  ip4                = "10.45.0.10"
  size               = 8
}

resource "opennebula_template" "tpl" {
  name   = "acc-tpl"
  cpu    = 0.1
  vcpu   = 1
  memory = 64
}

resource "opennebula_service_template" "app" {
  name = "acc-app"
  template = jsonencode({
    TEMPLATE = {
      BODY = {
        name       = "acc-app"
        deployment = "straight"
        networks   = { lan = "M|network|Backbone| |id:" }
        roles = [{
          name              = "web"
          type              = "vm"
          cardinality       = 1
          template_id       = tonumber(opennebula_template.tpl.id)
          template_contents = { NIC = [{ NAME = "NIC0", NETWORK_ID = "$lan" }] }
        }]
      }
    }
  })
}

resource "opennebula_service" "app" {
  name        = "acc-run"
  template_id = opennebula_service_template.app.id
  extra_template = jsonencode({
    networks_values = [{ lan = { id = tostring(opennebula_virtual_network_address_range.lan.virtual_network_id) } }]
  })
}
