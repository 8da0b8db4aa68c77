# Bakes a page into a copy of an image. main.tf then boots a VM from the result.
#
#   packer build .
#   terraform apply -var "ssh_public_key=$(cat ~/.ssh/id_ed25519.pub)"
#
# Both take the endpoint and the credentials from OPENNEBULA_ENDPOINT, _USERNAME and _PASSWORD.

variable "base_image" {
  description = "An image whose system reads OpenNebula's context."
  default     = "debian-13"
}

variable "network" {
  description = "A virtual network that this machine can reach."
  default     = "private"
}

source "opennebula-image" "web" {
  source_image {
    name = var.base_image
  }

  network {
    name = var.network
  }

  vcpu         = 1
  memory       = 512
  ssh_username = "root"

  image_name = "web-{{timestamp}}"
  tags       = { role = "web" }
}

build {
  sources = ["opennebula-image.web"]

  provisioner "shell" {
    inline = ["mkdir -p /opt/web"]
  }

  provisioner "file" {
    source      = "${path.root}/index.html"
    destination = "/opt/web/index.html"
  }

  post-processor "manifest" {}
}
