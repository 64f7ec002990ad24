version: 1
stacks:
  - path: identities
    binary: terraform # the others use the default, tofu
    outputs: [deployer]

  - path: network
    depends_on: [identities] # only orders the applies
    outputs: [name, subnets]

  - path: cluster
    targets:
      - { name: eu, labels: { region: eu-1 } }
      - { name: us, labels: { region: us-1 } }
    backend: { path: "/tmp/planlock-examples/layers/cluster-{target}.tfstate" }
    vars: { region: "{region}" }
    inputs:
      network: { from: network, output: name }
      subnets: { from: network, output: subnets }
    outputs: [endpoint, port]

  - path: application
    inputs:
      deployer: { from: identities, output: deployer }
      primary: { from: cluster@eu, output: endpoint }
      standby: { from: cluster@us, output: endpoint }
      port: { from: cluster, output: port } # needs no target, as both agree
