locals {
  environment = basename(dirname(get_terragrunt_dir()))
  unit        = basename(get_terragrunt_dir())
  version     = trimspace(file(find_in_parent_folders("env_version")))
}

terraform {
  source = "${get_parent_terragrunt_dir()}/../modules/${local.version}//${local.unit}"
}

inputs = {
  environment = local.environment
}
