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

# A script for the FILES_DS of a VM's context, sent from the machine that runs Terraform.
resource "opennebula_image" "setup" {
  name         = "setup.sh"
  datastore_id = 2
  type         = "CONTEXT"
  content      = "#!/bin/sh\necho ready >/etc/motd\n"
}
