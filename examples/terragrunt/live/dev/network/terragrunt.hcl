include "root" {
  path = find_in_parent_folders("root.hcl")
}

include "backend" {
  path = find_in_parent_folders("backend.hcl")
}

inputs = {
  cidr = "10.1.0.0/16"
}
