terraform {
  backend "local" {
    path = "/tmp/planlock-examples/layers/network.tfstate"
  }
}
