resource "opennebula_group" "auditors" {
  name = "auditors"
}

resource "opennebula_acl" "see_everything" {
  user     = "@${opennebula_group.auditors.id}"
  resource = "VM+IMAGE+TEMPLATE/*"
  rights   = "USE"
}
