import type { Checked } from "../../src/domain/text/problem.ts";
import type { Stack } from "../../src/domain/stacks/stack.ts";
import type { Driver } from "./driver.ts";
import { RootModule } from "./root-module.ts";
import type { Site } from "./site.ts";
import { TerragruntUnit } from "./terragrunt/unit.ts";

export async function driverFor(
  { kind, generatedBy }: Pick<Stack, "kind" | "generatedBy">,
  site: Site,
  signal: AbortSignal,
): Promise<Checked<Driver>> {
  switch (kind) {
    case "module":
      return RootModule.open(site, signal);
    case "terragrunt":
      return TerragruntUnit.open(site, generatedBy, signal);
  }
}
