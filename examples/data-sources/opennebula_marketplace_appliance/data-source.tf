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
  name      = "base"
  market_id = opennebula_marketplace.own.id
  type      = "IMAGE"
  origin_id = opennebula_image.base.id
  version   = "1.0"
}

data "opennebula_marketplace_appliance" "base" {
  name        = opennebula_marketplace_appliance.base.name
  most_recent = true
}

output "appliance_version" {
  value = data.opennebula_marketplace_appliance.base.version
}
