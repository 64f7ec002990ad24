resource "terraform_data" "deployer" {
  input = {
    name   = "deployer"
    scopes = ["read", "deploy"]
    admin  = false
  }
}

output "deployer" {
  value = terraform_data.deployer.input
}
