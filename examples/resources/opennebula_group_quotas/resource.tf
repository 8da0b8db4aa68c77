resource "opennebula_group" "web" {
  name = "web"
}

resource "opennebula_group_quotas" "web" {
  group_id = opennebula_group.web.id

  # From OpenNebula 7.0, further `vm` blocks with `cluster_ids` limit single clusters.
  vm {
    vms    = 20
    memory = 65536
  }

  datastore {
    id     = 1
    images = 10
    size   = 204800
  }
}
