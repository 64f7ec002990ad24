import { posix } from "node:path";
import { isExact, ROOT, UNKNOWN } from "../hcl/values.ts";
import { isCredential } from "../../config/repository/layer-fields.ts";
import { READ_KEYS, type Step, type Workflow } from "./file.ts";
import { type YamlPath, type Report, shown } from "./report.ts";
import { commandsIn, runsInOrder, wordsIn } from "./shell.ts";

/** One call of the binary. Its words may hold UNKNOWN, and ROOT for the repository's root. */
export interface Call {
  verb: string;
  words: string[];
  place: YamlPath;
}

/** What a workflow does for one project, as far as can be told without running it. */
export interface WorkflowEffect {
  calls: Call[];
  /** Whether Atlantis's own `plan` step runs, which adds `env/<workspace>.tfvars`. */
  builtInPlan: boolean;
  /** The workspace that the plan is made in. Undefined when a script may or may not select one. */
  workspace: string | undefined;
  /** Whether a step runs OpenTofu by name. */
  tofu: boolean;
  /** Whether a script that could not be read may say where the state is. */
  opaque: boolean;
}

export interface ProjectContext {
  dir: string;
  workspace: string;
  /** The variables that Atlantis gives to `run` and `env` commands alone. */
  variables: Readonly<Record<string, string>>;
}

const BINARY = /^(terraform|tofu|terragrunt)[\d.v\uE000]*$/;
const SCRIPT_FILE = /\.(sh|py)\b|^\.\/|^make\b/m;
const VERBS = ["init", "plan", "apply"];
const NO_COMMANDS = "Planlock runs only `init`, `plan` and `apply`. Move checks to CI, and credentials to `env`.";

class StageReader {
  readonly calls: Call[] = [];
  readonly scripts: string[] = [];
  readonly environment: Map<string, string>;
  selected: string | undefined;
  readonly #project: ProjectContext;
  readonly #report: Report;

  constructor(project: ProjectContext, report: Report) {
    this.#project = project;
    this.#report = report;
    this.environment = new Map([
      ["WORKSPACE", project.workspace],
      ["DIR", `${ROOT}/${project.dir}`],
    ]);
  }

  step(step: Step, place: YamlPath): void {
    if (step.kind === "run") this.#run(step.command ?? "", place);
    else if (step.kind === "env") this.#env(step, place);
    else if (VERBS.includes(step.kind)) {
      const words = (step.extra_args ?? []).flatMap((item) => wordsIn(item, this.environment));
      this.calls.push({ verb: step.kind, words, place });
      this.#report.unreadKeys([...place, step.kind], step, READ_KEYS.step);
    } else if (step.kind !== "show") {
      this.#report.add(place, `The ${shown(step.kind)} step is not carried over.`, NO_COMMANDS);
    }
  }

  #commandsIn(script: string): string[][] | undefined {
    const given = [...Object.entries(this.#project.variables), ["COMMENT_ARGS", ""] as const, ...this.environment];
    const commands = commandsIn(script, new Map(given));
    return commands !== undefined && runsInOrder(commands) ? commands : undefined;
  }

  #run(script: string, place: YamlPath): void {
    const before = this.calls.length;
    const commands = this.#commandsIn(script);
    if (commands === undefined) this.scripts.push(script);
    for (const [program = "", ...words] of commands ?? []) {
      const [verb = "", ...rest] = words.filter((word) => word !== "");
      if (!BINARY.test(posix.basename(program))) this.scripts.push([program, ...words].join(" "));
      else if (VERBS.includes(verb)) this.calls.push({ verb, words: rest, place });
      else if (verb === "workspace" && ["select", "new"].includes(rest[0] ?? ""))
        this.selected = rest.slice(1).find((word) => !word.startsWith("-"));
      else this.scripts.push([program, ...words].join(" "));
    }
    const taken = this.calls.length > before ? ", except for the arguments that it gives the binary" : "";
    this.#report.add(place, `The \`run\` step is not carried over${taken}.`, NO_COMMANDS);
  }

  #env(step: Step, place: YamlPath): void {
    const name = step.name ?? "";
    const commands = this.#commandsIn(step.command ?? "") ?? [];
    const [program, echoed, ...more] = commands.flat();
    const value = step.value ?? (program === "echo" && more.length === 0 ? echoed : undefined) ?? UNKNOWN;
    this.environment.set(name, isCredential(name) ? UNKNOWN : value);
    const remedy = name.startsWith("TF_VAR_")
      ? "Give the variable under `vars`, or under `secret_vars` if it is a secret."
      : "Give a plain value under `env_values`. For a credential, have the operator add a secret, and name that under `env`.";
    this.#report.add(place, `The \`env\` step for ${shown(name)} is not carried over.`, remedy);
  }
}

function workspaceOf(reader: StageReader, { workspace }: ProjectContext): string | undefined {
  const chosen = reader.environment.get("TF_WORKSPACE") ?? reader.selected;
  if (chosen !== undefined) return isExact(chosen) ? chosen : undefined;
  const scripts = reader.scripts.join("\n");
  if (/workspace\s+(select|new)|TF_WORKSPACE/.test(scripts)) return undefined;
  const plans =
    reader.calls.some(({ verb }) => verb === "plan") || /\b(terraform|tofu|terragrunt).* plan\b/.test(scripts);
  // A script in a file of its own may select it.
  const delegates = SCRIPT_FILE.test(scripts) && workspace !== "default";
  return plans && !delegates ? "default" : undefined;
}

/** A stage without `steps` is Atlantis's default one. */
export function effectOf(workflow: Workflow, place: YamlPath, project: ProjectContext, report: Report): WorkflowEffect {
  report.unreadKeys(place, workflow, READ_KEYS.workflow);
  const read = (stage: "plan" | "apply"): StageReader => {
    const reader = new StageReader(project, report);
    const steps = workflow[stage]?.steps;
    report.unreadKeys([...place, stage], workflow[stage], READ_KEYS.stage);
    for (const [index, step] of (steps ?? []).entries()) reader.step(step, [...place, stage, "steps", index]);
    if (steps?.every(({ kind }) => kind !== stage && kind !== "run")) {
      const remedy =
        "Planlock plans and applies every stack. To keep one from being applied, set `apply_branches: []`.";
      report.add(
        [...place, stage],
        `The ${shown(stage)} stage never runs ${shown(stage)}, which is not carried over.`,
        remedy,
      );
    }
    return reader;
  };
  const [planning, applying] = [read("plan"), read("apply")];
  const steps = workflow.plan?.steps;
  const builtInPlan = steps?.some(({ kind }) => kind === "plan") ?? true;
  const texts = (steps ?? []).flatMap(({ command, value }) => [command ?? "", value ?? ""]);
  const workspace = builtInPlan ? project.workspace : workspaceOf(planning, project);
  const initialises = planning.calls.some(({ verb }) => verb === "init");
  const hiding = (script: string): boolean => script.includes("backend") || (!initialises && SCRIPT_FILE.test(script));
  return {
    calls: [...planning.calls, ...applying.calls.filter(({ verb }) => verb === "apply")],
    builtInPlan,
    workspace,
    tofu: texts.some((text) => /(^|[\s/"'])tofu\b/.test(text)),
    opaque:
      workspace === undefined ||
      planning.scripts.some(hiding) ||
      ["TF_CLI_ARGS", "TF_CLI_ARGS_init"].some((name) => /backend|\uE000/.test(planning.environment.get(name) ?? "")),
  };
}
