import { posix } from "node:path";
import { isCredential } from "../../config/repository/layer-fields.ts";
import { isExact, ROOT, UNKNOWN } from "../hcl/values.ts";
import { READ_KEYS, type Step, type Workflow } from "./file.ts";
import { type YamlPath, type Report, shown } from "./report.ts";
import { commandsIn, wordsIn } from "./shell.ts";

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
/** After one of these, it cannot be told which commands run, or where. */
const CONTROL = /^(if|for|while|until|case|cd|pushd|eval|source|\.|\{|\w+=.*|export)$/s;
const VERBS = ["init", "plan", "apply"];
const NO_COMMANDS = "Planlock runs only `init`, `plan` and `apply`. Move checks to CI, and credentials to `env`.";

/** What the steps of one stage do. */
interface Stage {
  calls: Call[];
  /** The commands that are not understood. */
  scripts: string[];
  environment: Map<string, string>;
  selected?: string;
}

function readStage(steps: readonly Step[], at: YamlPath, project: ProjectContext, report: Report): Stage {
  const environment = new Map(Object.entries({ WORKSPACE: project.workspace, DIR: `${ROOT}/${project.dir}` }));
  const stage: Stage = { calls: [], scripts: [], environment };
  const { calls, scripts } = stage;

  function plainCommands(script: string): string[][] | undefined {
    const given = [...Object.entries(project.variables), ["COMMENT_ARGS", ""] as const, ...environment];
    const commands = commandsIn(script, new Map(given));
    return commands?.some(([first = ""]) => CONTROL.test(first)) ? undefined : commands;
  }

  function readRun(script: string, place: YamlPath): void {
    const before = calls.length;
    const commands = plainCommands(script);
    if (commands === undefined) scripts.push(script);
    for (const [program = "", ...words] of commands ?? []) {
      const [verb = "", ...rest] = BINARY.test(posix.basename(program)) ? words.filter((word) => word !== "") : [];
      if (VERBS.includes(verb)) calls.push({ verb, words: rest, place });
      else if (verb === "workspace" && ["select", "new"].includes(rest[0] ?? ""))
        stage.selected = rest.slice(1).find((word) => !word.startsWith("-"));
      else scripts.push([program, ...words].join(" "));
    }
    const taken = calls.length > before ? ", except for the arguments that it gives the binary" : "";
    report.add(place, `The \`run\` step is not carried over${taken}.`, NO_COMMANDS);
  }

  function readEnv(step: Step, place: YamlPath): void {
    const name = step.name ?? "";
    const [program, echoed, ...more] = plainCommands(step.command ?? "")?.flat() ?? [];
    const value = step.value ?? (program === "echo" && more.length === 0 ? echoed : undefined) ?? UNKNOWN;
    environment.set(name, isCredential(name) ? UNKNOWN : value);
    const remedy = name.startsWith("TF_VAR_")
      ? "Give the variable under `vars`, or under `secret_vars` if it is a secret."
      : "Give a plain value under `env_values`. For a credential, have the operator add a secret, and name that under `env`.";
    report.add(place, `The \`env\` step for ${shown(name)} is not carried over.`, remedy);
  }

  for (const [index, step] of steps.entries()) {
    const place = [...at, "steps", index];
    if (step.kind === "run") readRun(step.command ?? "", place);
    else if (step.kind === "env") readEnv(step, place);
    else if (VERBS.includes(step.kind)) {
      const words = (step.extra_args ?? []).flatMap((item) => wordsIn(item, environment));
      calls.push({ verb: step.kind, words, place });
      report.unreadKeys([...place, step.kind], step, READ_KEYS.step);
    } else if (step.kind !== "show")
      report.add(place, `The ${shown(step.kind)} step is not carried over.`, NO_COMMANDS);
  }
  return stage;
}

function workspaceOf(stage: Stage, { workspace }: ProjectContext): string | undefined {
  const chosen = stage.environment.get("TF_WORKSPACE") ?? stage.selected;
  if (chosen !== undefined) return isExact(chosen) ? chosen : undefined;
  const scripts = stage.scripts.join("\n");
  if (/workspace\s+(select|new)|TF_WORKSPACE/.test(scripts)) return undefined;
  const plans =
    stage.calls.some(({ verb }) => verb === "plan") || /\b(terraform|tofu|terragrunt).* plan\b/.test(scripts);
  // A script in a file of its own may select it.
  const delegates = SCRIPT_FILE.test(scripts) && workspace !== "default";
  return plans && !delegates ? "default" : undefined;
}

/** A stage without `steps` is Atlantis's default one. */
export function effectOf(workflow: Workflow, place: YamlPath, project: ProjectContext, report: Report): WorkflowEffect {
  report.unreadKeys(place, workflow, READ_KEYS.workflow);
  const read = (name: "plan" | "apply"): Stage => {
    const steps = workflow[name]?.steps;
    report.unreadKeys([...place, name], workflow[name], READ_KEYS.stage);
    const stage = readStage(steps ?? [], [...place, name], project, report);
    if (steps?.every(({ kind }) => kind !== name && kind !== "run")) {
      const summary = `The ${shown(name)} stage never runs ${shown(name)}, which is not carried over.`;
      const remedy =
        "Planlock plans and applies every stack. To keep one from being applied, set `apply_branches: []`.";
      report.add([...place, name], summary, remedy);
    }
    return stage;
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
