import {
  to = opennebula_scheduled_action.weekly_reboot
  id = "7:2"
}
