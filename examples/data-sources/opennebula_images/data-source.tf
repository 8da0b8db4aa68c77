resource "opennebula_image" "scratch" {
  name         = "scratch"
  datastore_id = 1
  type         = "DATABLOCK"
  size         = 64
  tags         = { purpose = "scratch" }
}

data "opennebula_images" "scratch" {
  tags       = { purpose = "scratch" }
  sort_by    = "size"
  descending = true

  depends_on = [opennebula_image.scratch]
}

output "largest_first" {
  value = data.opennebula_images.scratch.images[*].name
}
