import type { Checked } from "../../src/core/problem.ts";
import type { Stack } from "../../src/core/stack.ts";
import type { Driver } from "./driver.ts";
import { RootModule } from "./root-module.ts";
import type { Site } from "./session.ts";

export type StackKind = Pick<Stack, "kind" | "generatedBy">;

export async function driverFor({ kind }: StackKind, site: Site, signal: AbortSignal): Promise<Checked<Driver>> {
  switch (kind) {
    case "module":
      return RootModule.open(site, signal);
    case "terragrunt":
      return { ok: false, problems: [{ summary: "This worker cannot run Terragrunt.", remedy: "Upgrade Planlock." }] };
    case "targets":
      throw new Error("A list of targets has no state, and is never run.");
  }
}
