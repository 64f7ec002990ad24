import { parse } from "semver";
import { z } from "zod";
import type { Binary } from "../../../src/config/repository/binaries.ts";

export const State = z.object({
  lineage: z.string(),
  terraform_version: z.string().optional(),
  encrypted_data: z.string().optional(),
  resources: z
    .array(
      z.object({
        provider: z.string().default(""),
        instances: z.array(z.object({ identity: z.unknown().optional(), identity_schema_version: z.int().optional() })),
      }),
    )
    .default([]),
});
export type State = z.infer<typeof State>;

/** The last patch of each 1.x series that both projects have had, where the other's went on for longer. */
const LAST_PATCHES: Readonly<Record<number, { patch: number; beyond: Binary }>> = {
  6: { patch: 3, beyond: "terraform" },
  7: { patch: 5, beyond: "tofu" },
  8: { patch: 5, beyond: "tofu" },
  9: { patch: 4, beyond: "terraform" },
  10: { patch: 5, beyond: "tofu" },
  11: { patch: 4, beyond: "tofu" },
};

/** Both write their own version as `terraform_version`, and their numbers overlap from 1.6 on. */
function byRelease({ terraform_version: number, resources }: State): Binary | undefined {
  const version = parse(number);
  if (version === null) return undefined;
  if (version.compareMain("1.6.0") < 0) return "terraform";
  if (version.compareMain("1.12.0") < 0) {
    const last = LAST_PATCHES[version.minor];
    return last !== undefined && version.patch > last.patch ? last.beyond : undefined;
  }
  // Terraform gives every instance this key. OpenTofu gives it only to one that has an identity.
  const plain = resources.flatMap(({ instances }) => instances).filter(({ identity }) => identity === undefined);
  if (plain.length === 0) return undefined;
  return plain.every((instance) => instance.identity_schema_version !== undefined) ? "terraform" : "tofu";
}

interface WriterHints {
  /** Whether OpenTofu would rewrite this provider's address, as it does unless the code spells Terraform's host out. */
  isRewrittenByTofu: (source: string) => boolean;
  /** The release of each binary that is at hand. */
  releases: Readonly<Record<Binary, string | undefined>>;
}

/** Which binary last wrote a state. Leave `terraform_version` out of one that a binary has printed. */
export function writerOf(state: State, { isRewrittenByTofu, releases }: WriterHints): Binary | undefined {
  if (state.encrypted_data !== undefined) return "tofu";
  const sources = state.resources.map(({ provider }) => /provider\["([^"]+)"\]/.exec(provider)?.[1] ?? "");
  if (sources.some((source) => source.startsWith("registry.terraform.io/") && isRewrittenByTofu(source))) {
    return "terraform";
  }
  if (sources.some((source) => source.startsWith("registry.opentofu.org/"))) return "tofu";
  const certain = byRelease(state);
  if (certain !== undefined || state.terraform_version === undefined) return certain;
  const same = (["tofu", "terraform"] as const).filter((binary) => releases[binary] === state.terraform_version);
  return same.length === 1 ? same[0] : undefined;
}
