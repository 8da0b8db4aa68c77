resource "opennebula_template" "small" {
  name   = "small"
  cpu    = 0.5
  vcpu   = 1
  memory = 512

  context = {
    NETWORK        = "YES"
    SSH_PUBLIC_KEY = "$USER[SSH_PUBLIC_KEY]"
  }

  disk {
    volatile_type = "swap"
    size          = 512
  }

  graphics {
    type   = "VNC"
    listen = "0.0.0.0"
  }
}
