resource "opennebula_cluster" "rack" {
  name = "rack-1"
}

# The dummy drivers store nothing. Real ones are, for example, "fs" and "shared".
resource "opennebula_datastore" "images" {
  name        = "rack-1-images"
  type        = "image"
  cluster_ids = [opennebula_cluster.rack.id]

  custom {
    datastore = "dummy"
    transfer  = "dummy"
  }
}

resource "opennebula_datastore" "system" {
  name        = "rack-1-system"
  type        = "system"
  cluster_ids = [opennebula_cluster.rack.id]

  custom {
    transfer = "dummy"
  }
}
