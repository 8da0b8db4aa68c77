data "opennebula_version" "server" {}

output "is_7_or_later" {
  value = data.opennebula_version.server.major >= 7
}
