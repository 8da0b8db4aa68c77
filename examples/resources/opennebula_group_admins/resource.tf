resource "opennebula_group" "web" {
  name = "web"
}

resource "opennebula_user" "ann" {
  name          = "ann"
  password      = "change-me"
  primary_group = opennebula_group.web.id
}

resource "opennebula_group_admins" "web" {
  group_id  = opennebula_group.web.id
  users_ids = [opennebula_user.ann.id]
}
