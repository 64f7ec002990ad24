import type { Problem } from "../../src/domain/text/problem.ts";
import { plural } from "../../src/domain/text/text.ts";
import { type DiscoveryLimits, type Limit, MAX_RESULT_BYTES } from "./messages.ts";

const READING = "Reading the repository's configuration";
const LIGHTEN =
  "Split or remove very large files and expressions, or list the directories that hold no stacks under `ignore` in the default branch's planlock.yml.";

const megabytes = (bytes: number): string => `${Math.round(bytes / 2 ** 20).toLocaleString("en-US")} MB`;

export function problemFor(limit: Limit, { timeoutMs, memoryBytes }: DiscoveryLimits): Problem {
  const problems: Record<Limit, Problem> = {
    time: {
      summary: `${READING} took more than ${plural(Math.ceil(timeoutMs / 1000), "second")}, so it was stopped.`,
      remedy: `${LIGHTEN} Or an operator can raise \`discovery.timeout\`; then comment \`/plan\`.`,
    },
    memory: {
      summary: `${READING} took more than ${megabytes(memoryBytes)} of memory, so it was stopped.`,
      remedy: `${LIGHTEN} Or an operator can raise \`discovery.memory_mb\`; then comment \`/plan\`.`,
    },
    depth: {
      summary: "The repository's configuration is nested too deeply to be read.",
      remedy: "Flatten the deepest expression, chain of attributes or chain of modules among the changed files.",
    },
    size: {
      summary: `${READING} gave more than ${megabytes(MAX_RESULT_BYTES)} of stacks and settings.`,
      remedy: "Change fewer stacks in one pull request, or move large values from planlock.yml to `var_files`.",
    },
    crash: {
      summary: `${READING} crashed the process that does it.`,
      remedy: `Comment \`/plan\` to try again, and if it crashes again ask an operator to read the run log. ${LIGHTEN}`,
    },
  };
  return problems[limit];
}
