resource "opennebula_user" "ann" {
  name          = "ann"
  password      = "change-me"
  primary_group = 1
}

resource "opennebula_user_quotas" "ann" {
  user_id = opennebula_user.ann.id

  vm {
    vms    = 4
    cpu    = 8
    memory = 16384
  }
}
