import { asText, type Json, mapTexts } from "../../config/repository/placeholders.ts";
import { StackKeys } from "../../config/repository/stack-keys.ts";
import { defaultRemedy } from "../../config/yaml/schema-issues.ts";
import type { Project } from "./file.ts";
import { type YamlPath, type Report, shown } from "./report.ts";

type Key = keyof StackKeys | "approvals" | "apply_branches";
export type Keys = Partial<Record<Key, Json>>;

/** The stack that one project becomes in one directory. It takes no value that planlock.yml would refuse. */
export class Draft {
  readonly dir: string;
  /** Undefined for a directory that Atlantis discovers by itself. */
  readonly project: Project | undefined;
  readonly place: YamlPath;
  readonly report: Report;
  /** Why it may point at another state than the project did, as clauses. */
  readonly doubts = new Set<string>();
  readonly #keys: Keys = {};
  readonly #members = { backend: new Map<string, Json>(), vars: new Map<string, Json>() };
  readonly #varFiles = new Set<string>();

  constructor(dir: string, project: Project | undefined, place: YamlPath, report: Report) {
    this.dir = dir;
    this.project = project;
    this.place = place;
    this.report = report;
  }

  /** As atlantis.yaml has it, which need not be where the state is. */
  get workspace(): string {
    return this.project?.workspace || "default";
  }

  get label(): string {
    const { dir, workspace, project } = this;
    if (project?.name) return shown(project.name);
    return workspace === "default" ? shown(dir) : `${shown(dir)} in the workspace ${shown(workspace)}`;
  }

  get keys(): Keys {
    const { backend, vars } = this.#members;
    return {
      ...this.#keys,
      ...(backend.size > 0 && { backend: Object.fromEntries(backend) }),
      ...(this.#varFiles.size > 0 && { var_files: [...this.#varFiles] }),
      ...(vars.size > 0 && { vars: Object.fromEntries(vars) }),
    };
  }

  set(key: Key, value: Json, place: YamlPath): void {
    if (this.#accepts(key, value, place, shown(key))) this.#keys[key] = value;
  }

  setMember(key: "backend" | "vars", name: string, value: Json, place: YamlPath): void {
    const what = `The ${key === "vars" ? "variable" : "backend setting"} ${shown(name)}`;
    if (this.#accepts(key, { [name]: value }, place, what)) this.#members[key].set(name, mapTexts(value, asText));
  }

  dropVariable(name: string): void {
    this.#members.vars.delete(name);
  }

  addVarFile(path: string, place: YamlPath): void {
    if (!this.#accepts("var_files", [asText(path)], place, "A variable file")) return;
    this.#varFiles.delete(asText(path));
    this.#varFiles.add(asText(path));
  }

  doubt(place: YamlPath, why: string): void {
    this.doubts.add(why);
    const remedy =
      "Set the stack's `backend` and `workspace` by hand, and see in plan-only mode that its plan has no changes.";
    this.report.add(place, `A stack may point at another state than its project: ${why}.`, remedy);
  }

  #accepts(key: Key, value: Json, place: YamlPath, what: string): boolean {
    const [issue] = StackKeys.safeParse({ [key]: value }, { error: defaultRemedy }).error?.issues ?? [];
    if (issue !== undefined)
      this.report.add(place, `${what} is not carried over: planlock.yml would refuse it.`, issue.message);
    return issue === undefined;
  }
}
