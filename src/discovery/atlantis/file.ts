import { z } from "zod";
import { count, flag, list, text } from "../../domain/settings/values.ts";

/** atlantis.yaml. Keys that are not named here are kept, so that each can be reported. */

const anyText = z.preprocess(
  (value) => (typeof value === "number" || typeof value === "boolean" ? String(value) : value),
  z.string(),
);

const Project = z.looseObject({
  dir: text.refine((dir) => !dir.includes(".."), "Give a path from the repository root, without `..`."),
  name: text.nullish(),
  workspace: anyText.nullish(),
  branch: text.nullish(),
  workflow: text.nullish(),
  terraform_distribution: z.enum(["terraform", "opentofu"]).nullish(),
  terraform_version: text.nullish(),
  autoplan: z.looseObject({ enabled: flag.nullish(), when_modified: list(anyText).nullish() }).nullish(),
  apply_requirements: list(text).nullish(),
  execution_order_group: z.union([z.int(), count(0, 1_000_000)], "Set it to a whole number.").nullish(),
  depends_on: list(text).nullish(),
});
export type Project = z.infer<typeof Project>;

const StepBody = z.looseObject({
  extra_args: list(anyText).nullish(),
  command: anyText.nullish(),
  name: anyText.nullish(),
  value: anyText.nullish(),
});

/** `- init`, `- run: COMMAND` and `- plan: {extra_args: [...]}` all become a kind and a body. */
const Step = z.preprocess(
  (step) => (typeof step === "string" ? { [step]: {} } : step),
  z
    .record(
      z.string(),
      z.preprocess((body) => (typeof body === "object" ? (body ?? {}) : { command: body }), StepBody),
    )
    .refine((step) => Object.keys(step).length === 1, "Give each step one key, and indent what belongs to it.")
    .transform((step) => {
      const [kind = "", body = {}] = Object.entries(step)[0] ?? [];
      return { ...body, kind };
    }),
);
export type Step = z.infer<typeof Step>;

const Stage = z.looseObject({ steps: list(Step).nullish() }).nullish();
const Workflow = z.looseObject({ plan: Stage, apply: Stage });
export type Workflow = z.infer<typeof Workflow>;

export const AtlantisFile = z.looseObject({
  version: z.literal([2, 3, "2", "3"], "An atlantis.yaml has `version: 3`, or 2. A server's repos.yaml is not read."),
  projects: list(Project).nullish(),
  workflows: z.record(z.string(), Workflow.nullable()).nullish(),
  autodiscover: z
    .looseObject({ mode: z.enum(["auto", "enabled", "disabled"]).nullish(), ignore_paths: list(text).nullish() })
    .nullish(),
});
export type AtlantisFile = z.infer<typeof AtlantisFile>;

/** The keys of each mapping that the import makes something of. */
export const READ_KEYS = {
  file: Object.keys(AtlantisFile.shape),
  project: Object.keys(Project.shape),
  autoplan: ["enabled", "when_modified"],
  autodiscover: ["mode", "ignore_paths"],
  workflow: Object.keys(Workflow.shape),
  stage: ["steps"],
  step: ["kind", "extra_args"],
};
