data "opennebula_datastore" "images" {
  name = "default"
}

output "datastore_id" {
  value = data.opennebula_datastore.images.id
}
