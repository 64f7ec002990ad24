include "root" {
  path = find_in_parent_folders("root.hcl")
}

include "backend" {
  path = find_in_parent_folders("backend.hcl")
}

dependency "network" {
  config_path = "../network"

  # They give a preview before the network exists. Planlock never applies a plan that used them.
  mock_outputs = {
    network_id = "mock-network"
    subnets    = ["192.0.2.0/24"]
  }
}

inputs = {
  network_id = dependency.network.outputs.network_id
  subnets    = dependency.network.outputs.subnets
}
