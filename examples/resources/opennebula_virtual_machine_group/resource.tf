resource "opennebula_virtual_machine_group" "shop" {
  name = "shop"

  role {
    name   = "web"
    policy = "ANTI_AFFINED"
  }

  role {
    name = "db"
  }

  # No web server shares a host with a database.
  tags = {
    anti_affined = "web,db"
  }
}
