remote_state {
  backend = "local"
  config = {
    path = "/tmp/planlock-examples/terragrunt/${path_relative_to_include()}.tfstate"
  }
  generate = {
    path      = "backend.tf"
    if_exists = "overwrite"
  }
}
