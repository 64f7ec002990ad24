include "root" {
  path = find_in_parent_folders("root.hcl")
}

terraform {
  source = "../../modules/firewall"
}

dependency "network" {
  config_path = "../network"
}

inputs = {
  vpc_id     = dependency.network.outputs.vpc_id
  cidr_block = dependency.network.outputs.cidr_block
}
