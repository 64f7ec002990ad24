remote_state {
  backend = "s3"

  generate = {
    path      = "backend.tf"
    if_exists = "overwrite_terragrunt"
  }

  config = {
    bucket       = "acme-terraform-state"
    key          = "${basename(get_repo_root())}/platform/${path_relative_to_include()}.tfstate"
    region       = "eu-west-1"
    encrypt      = true
    use_lockfile = true
  }
}

generate "provider" {
  path      = "provider.tf"
  if_exists = "overwrite_terragrunt"
  contents  = <<-EOT
    provider "aws" {
      default_tags {
        tags = { Unit = "${path_relative_to_include()}" }
      }
    }
  EOT
}

terraform_binary = "terraform"
