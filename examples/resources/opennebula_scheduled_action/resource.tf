resource "opennebula_virtual_machine" "db" {
  name   = "db"
  cpu    = 0.1
  memory = 128
}

# Every Sunday at two in the morning.
resource "opennebula_scheduled_action" "weekly_reboot" {
  virtual_machine_id = opennebula_virtual_machine.db.id
  action             = "reboot"
  time               = "2036-01-06T02:00:00Z"
  repeat             = "weekly"
  days               = [0]
}
