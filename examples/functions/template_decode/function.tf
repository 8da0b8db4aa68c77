locals {
  old = provider::opennebula::template_decode(<<-TEMPLATE
    MEMORY = 2048
    DISK   = [ IMAGE_ID = 7, SIZE = 10240 ]
  TEMPLATE
  )
}

output "image_id" {
  value = local.old.DISK[0].IMAGE_ID # "7"
}
