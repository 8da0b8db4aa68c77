resource "opennebula_hook" "host_error" {
  name      = "host-error"
  type      = "state"
  resource  = "HOST"
  state     = "ERROR"
  command   = "page-on-call.sh"
  arguments = "$TEMPLATE"
}
