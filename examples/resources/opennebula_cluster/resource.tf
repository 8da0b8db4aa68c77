resource "opennebula_cluster" "rack" {
  name = "rack-1"

  tags = {
    reserved_cpu = "10%"
  }
}
