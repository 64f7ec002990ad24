import type { PullOptions } from "../github/driving/repository.ts";

/** The code of the repository that the demo serves, and the changes that can be proposed to it. */

export interface Deployment {
  path: string;
  state: string;
  variables: Record<string, string>;
}

export interface Proposal extends PullOptions {
  readonly title: string;
  readonly body: string;
}

export interface Example {
  files: Record<string, string>;
  /** What is applied before the first pull request. */
  deployments: Deployment[];
  proposals: Proposal[];
}

const REGIONS = ["eu", "us"];
const BACKEND = 'terraform {\n  backend "http" {}\n}\n';

function network(subnets: readonly string[]): string {
  return `${BACKEND}
resource "terraform_data" "subnet" {
  for_each = toset(${JSON.stringify(subnets)})
  input    = { cidr = each.key, public = false }
}
`;
}

function database(zone: string): string {
  return `${BACKEND}
resource "terraform_data" "database" {
  input            = { engine = "postgres", zone = "${zone}" }
  triggers_replace = "${zone}"
}
`;
}

/** The provisioner is slow on purpose, so that there is a log to watch. */
const CACHE = `${BACKEND}
variable "password" {
  default   = "only-for-the-demo"
  sensitive = true
}

resource "terraform_data" "cache" {
  input = { size = "small", password = var.password, url = "redis://cache:6379" }
}

resource "terraform_data" "warm_up" {
  depends_on = [terraform_data.cache]

  provisioner "local-exec" {
    command = "for shard in 1 2 3 4 5 6 7 8; do echo Warming shard $shard of 8; sleep 1; done"
  }
}
`;

function shop(version: string, replicas: number): string {
  return `${BACKEND}
variable "region" {}

resource "terraform_data" "web" {
  input = { image = "shop:${version}", replicas = ${replicas}, region = var.region }
}
`;
}

function settings(statesAt: string): string {
  const address = JSON.stringify(`${statesAt}{stack}`);
  return `version: 1
max_destroy: 0
backend: {address: ${address}}
stacks:
  - path: "{database,cache}"
    depends_on: [network]
  - path: shop
    depends_on: [database, cache]
    backend: {address: ${JSON.stringify(`${statesAt}shop-{target}`)}}
    targets: [${REGIONS.map((name) => `{name: ${name}, labels: {region: ${name}}}`).join(", ")}]
    vars: {region: "{region}"}
    waves:
      - {name: canary, match: {region: eu}}
      - {name: rest}
`;
}

/** A state's address is `statesAt` and its name. */
export function example(statesAt: string): Example {
  const subnets = ["10.0.1.0/24", "10.0.2.0/24"];
  return {
    files: {
      "planlock.yml": settings(statesAt),
      "network/main.tf": network(subnets),
      "database/main.tf": database("eu-1a"),
      "cache/main.tf": BACKEND,
      "shop/main.tf": shop("1.4", 2),
    },
    deployments: [
      ...["network", "database"].map((path) => ({ path, state: path, variables: {} })),
      ...REGIONS.map((region) => ({ path: "shop", state: `shop-${region}`, variables: { region } })),
    ],
    proposals: [
      {
        branch: "cache",
        title: "Add a cache and upgrade the shop",
        body: "Read the plans, approve, and comment `/apply`. A stack's link opens the console, where `cache` has a log to watch while it applies.",
        files: {
          "network/main.tf": network([...subnets, "10.0.3.0/24"]),
          "cache/main.tf": CACHE,
          "shop/main.tf": shop("1.5", 3),
        },
      },
      {
        branch: "zone",
        title: "Move the database to another zone",
        body: "This replaces the database, so `max_destroy` blocks it. The comment says what a maintainer can type.",
        files: { "database/main.tf": database("eu-1b") },
      },
    ],
  };
}
