import { mkdtemp, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import type { Repository } from "../github/driving/repository.ts";
import type { Role } from "../github/records.ts";
import type { DemoServices } from "../services.ts";
import { example, type Deployment, type Proposal } from "./example.ts";

export const PEOPLE: Readonly<Record<string, Role>> = {
  author: "write",
  reviewer: "write",
  maintainer: "maintain",
  reader: "read",
};

export interface ExampleRepository {
  repository: Repository;
  proposals: readonly Proposal[];
}

/** With OpenTofu alone, as a team would have before it had Planlock. */
async function deploy({ directory, states }: DemoServices, deployment: Deployment, code: string): Promise<void> {
  const cwd = await mkdtemp(join(directory, "deployed-"));
  await writeFile(join(cwd, "main.tf"), code);
  const variables = Object.entries(deployment.variables).map(([name, value]) => `-var=${name}=${value}`);
  const env = { PATH: process.env.PATH, HOME: cwd, TF_HTTP_ADDRESS: states.address(deployment.state) };
  const tofu = execa({ cwd, env, extendEnv: false });
  await tofu("tofu", ["init", "-input=false"]);
  await tofu("tofu", ["apply", "-input=false", "-auto-approve", ...variables]);
}

export async function createExampleRepository(
  services: DemoServices,
  requiredChecks: readonly string[],
): Promise<ExampleRepository> {
  const { files, deployments, proposals } = example(services.states.address(""));
  for (const deployment of deployments) await deploy(services, deployment, files[`${deployment.path}/main.tf`] ?? "");
  const repository = await services.github.createRepository({ owner: "acme", name: "infra", files, requiredChecks });
  for (const [login, role] of Object.entries(PEOPLE)) repository.setRole(login, role);
  return { repository, proposals };
}
