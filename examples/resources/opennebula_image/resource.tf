# An empty disk that keeps its data from one VM to the next.
resource "opennebula_image" "data" {
  name         = "data"
  datastore_id = 1
  type         = "DATABLOCK"
  size         = 1024
  persistent   = true

  tags = {
    team = "storage"
  }
}
