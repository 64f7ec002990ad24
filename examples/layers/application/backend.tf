terraform {
  backend "local" {
    path = "/tmp/planlock-examples/layers/application.tfstate"
  }
}
