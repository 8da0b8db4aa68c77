terraform {
  required_providers {
    opennebula = {
      source = "OpenNebula/opennebula"
    }
  }
}

# The endpoint and the credentials come from OPENNEBULA_ENDPOINT, _USERNAME and _PASSWORD.
provider "opennebula" {
  default_tags {
    tags = {
      environment = "staging"
    }
  }
}
