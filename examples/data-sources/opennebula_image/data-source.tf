resource "opennebula_image" "blank" {
  name         = "blank"
  datastore_id = 1
  type         = "DATABLOCK"
  size         = 64
}

data "opennebula_image" "blank" {
  name = opennebula_image.blank.name
}
