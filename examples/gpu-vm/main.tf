# A VM with GPUs, a data disk of its own and nightly backups.

terraform {
  required_providers {
    opennebula = {
      source = "OpenNebula/opennebula"
    }
  }
}

variable "gpus" {
  description = "How many NVIDIA GPUs the VM gets. A change restarts it."
  default     = 1
}

variable "gpu_class" {
  description = "Their PCI class, as `onehost show` lists it: 0302 for a 3D controller, 0300 for a card with a display."
  default     = "0302"
}

variable "backup_driver" {
  description = "The dummy driver stores nothing. Real ones are restic and rsync, with their settings in the datastore's tags."
  default     = "dummy"
}

# An empty disk. To boot a system, give the URL of its image as `path` instead of `size`.
resource "opennebula_image" "root" {
  name         = "trainer-root"
  datastore_id = 1
  type         = "DATABLOCK"
  format       = "qcow2"
  size         = 64
}

resource "opennebula_image" "data" {
  name         = "trainer-data"
  datastore_id = 1
  type         = "DATABLOCK"
  format       = "qcow2"
  size         = 256
  persistent   = true
}

resource "opennebula_virtual_machine" "trainer" {
  name          = "trainer"
  cpu           = 1
  vcpu          = 4
  memory        = 1024
  desired_state = "running"

  cpumodel {
    model = "host-passthrough"
  }

  topology {
    sockets = 1
    cores   = 2
    threads = 2
  }

  # The agent lets a backup still the guest's file systems.
  features {
    guest_agent = "YES"
  }

  dynamic "pci" {
    for_each = range(var.gpus)
    content {
      vendor = "10de"
      class  = var.gpu_class
    }
  }

  disk {
    image_id = opennebula_image.root.id
  }
}

# The image is persistent, so the data outlives the VM.
resource "opennebula_virtual_machine_disk" "data" {
  virtual_machine_id = opennebula_virtual_machine.trainer.id
  image_id           = opennebula_image.data.id
}

resource "opennebula_datastore" "backups" {
  name = "trainer-backups"
  type = "backup"

  custom {
    datastore = var.backup_driver
    transfer  = "-"
  }
}

resource "opennebula_backup_job" "nightly" {
  name                = "trainer-nightly"
  virtual_machine_ids = [opennebula_virtual_machine.trainer.id]
  datastore_id        = opennebula_datastore.backups.id
  keep_last           = 7

  schedule {
    time   = "2035-01-01T02:00:00Z"
    repeat = "weekly"
    days   = [0, 1, 2, 3, 4, 5, 6]
  }
}
