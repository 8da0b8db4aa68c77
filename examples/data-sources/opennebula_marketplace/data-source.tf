data "opennebula_marketplace" "public" {
  name = "OpenNebula Public"
}

output "marketplace_id" {
  value = data.opennebula_marketplace.public.id
}
