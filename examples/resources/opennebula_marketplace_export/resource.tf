resource "opennebula_marketplace" "own" {
  name = "in-house"

  http {
    endpoint_url = "https://apps.example.com/"
    path         = "/var/tmp/apps"
  }
}

resource "opennebula_image" "base" {
  name         = "base"
  datastore_id = 1
  type         = "DATABLOCK"
  size         = 1024
}

resource "opennebula_marketplace_appliance" "base" {
  name         = "base"
  market_id    = opennebula_marketplace.own.id
  type         = "IMAGE"
  origin_id    = opennebula_image.base.id
  version      = "1.0"
  vmtemplate64 = base64encode("CPU = 1\nMEMORY = 512")
}

resource "opennebula_marketplace_export" "base" {
  name         = "base-1.0"
  appliance_id = opennebula_marketplace_appliance.base.id
  datastore_id = 1
}

resource "opennebula_virtual_machine" "web" {
  name        = "web"
  template_id = opennebula_marketplace_export.base.template_id
}
