data "opennebula_current_user" "me" {}

output "user" {
  value = data.opennebula_current_user.me.name
}
