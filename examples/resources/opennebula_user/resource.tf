resource "opennebula_group" "web" {
  name = "web"
}

resource "opennebula_user" "ann" {
  name           = "ann"
  primary_group  = opennebula_group.web.id
  ssh_public_key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIExample ann@example.com"

  # Take this from an ephemeral variable or resource. Before Terraform 1.11, use `password`.
  password_wo         = "change-me"
  password_wo_version = 1
}
