include "root" {
  path = find_in_parent_folders("root.hcl")
}

terraform {
  source = "../../modules/network"
}

inputs = {
  cidr_block = "10.20.0.0/16"
  zones      = ["eu-west-1a", "eu-west-1b"]
}
