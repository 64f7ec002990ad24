terraform {
  backend "local" {
    path = "/tmp/planlock-examples/layers/identities.tfstate"
  }
}
