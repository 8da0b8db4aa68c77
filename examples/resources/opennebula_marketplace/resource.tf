resource "opennebula_marketplace" "own" {
  name        = "in-house"
  description = "Images that the platform team maintains"

  http {
    endpoint_url = "https://apps.example.com/"
    path         = "/var/tmp/apps"
  }
}
