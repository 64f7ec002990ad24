import { rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { valid } from "semver";
import { AUTOINCLUDE_FILE } from "../../../src/discovery/terragrunt/file-names.ts";
import type { Unit } from "../../../src/discovery/terragrunt/unit.ts";
import { refusal } from "../../../src/domain/text/problem.ts";
import { code } from "../../../src/domain/text/text.ts";
import { pinRemedy, tooOld } from "../../engines/version-requirement.ts";
import { resolveInside } from "../../run-directory/untrusted.ts";
import type { Commands } from "../commands/commands.ts";
import { type Refusal, refuse } from "../driver.ts";
import type { Site } from "../site.ts";
import { downloadsIn, errorsOf, explain } from "./failures.ts";
import { FIND } from "./find-output.ts";
import type { Launch, Launched, Launcher } from "./launcher.ts";
import type { Call } from "./supervisor/protocol.ts";
import { unitFileIn } from "./unit-files.ts";

/** They would choose another program, file or directory, or add to what the binary prints. */
const NOT_FROM_THE_UNIT =
  /^(PATH|HOME|TMPDIR|PWD|TF_(CLI_\w*|LOG\w*|REATTACH_PROVIDERS)|TERRAFORM_CONFIG|(LD|DYLD)_\w*|GCONV_PATH|NODE_(OPTIONS|PATH)|BASH_ENV)$/;

/** What planning a unit, reading its outputs and applying it have in common. */
export class UnitRun {
  readonly commands: Commands;
  readonly launcher: Launcher;
  readonly site: Site;
  /** Absolute. */
  readonly unit: string;
  readonly identity: Unit;
  /** When the unit's last `init` ended. */
  initialisedAt = 0;
  /** The sources that Terragrunt said it fetched for the unit. */
  readonly downloads: string[] = [];
  readonly #generated = new Set<string>();

  constructor(commands: Commands, launcher: Launcher, generatedBy: string | null) {
    this.commands = commands;
    this.launcher = launcher;
    this.site = commands.session.site;
    this.unit = join(launcher.tree, this.site.stackPath);
    this.identity = { path: this.site.stackPath, generatedBy };
  }

  explain(launched: Launched): Refusal {
    return explain(launched, this.commands.session, this.launcher.tree);
  }

  /** For a fresh checkout. An apply gets what was generated and fetched from its bundle. */
  async prepareCheckout(): Promise<Refusal | undefined> {
    const { tree } = this.launcher;
    if (await this.#isTooOld())
      return refuse(tooOld("terragrunt", "the one that is installed is an earlier build without a number").problem);
    const failed = await this.generate(this.identity.generatedBy);
    if (failed) return failed;
    if (resolveInside(tree, this.unit, "directory") !== this.unit) {
      const summary = `There is no unit in ${code(this.site.stackPath)}, or a link leads to it.`;
      const remedy =
        "Check the unit's directory, or its `path` in `terragrunt.stack.hcl`. An `include` in that file needs " +
        `Terragrunt 1.1. ${pinRemedy("terragrunt", "~> 1.1")}`;
      return refusal(summary, remedy);
    }
    if (this.site.settings.autoincluded && !resolveInside(tree, join(this.unit, AUTOINCLUDE_FILE), "file")) {
      const summary = "The unit has an `autoinclude` block, which Terragrunt before 1.1 ignores.";
      return refusal(summary, pinRemedy("terragrunt", "~> 1.1"));
    }
    // A cache directory that was committed would pass for the unit's `source`.
    await rm(join(this.unit, ".terragrunt-cache"), { recursive: true, force: true });
    return undefined;
  }

  /** Expands a `terragrunt.stack.hcl`, once. An apply's bundle has what its plan generated. */
  async generate(stackFile: string | null): Promise<Refusal | undefined> {
    if (stackFile === null || this.site.sandboxSession.restored || this.#generated.has(dirname(stackFile)))
      return undefined;
    return this.#generate(dirname(stackFile));
  }

  /** The configuration file of the unit in that directory. */
  configurationOf(directory: string): string {
    return unitFileIn(this.launcher.tree, directory);
  }

  /** A dependency may lie in a stack that is not generated yet, which only Terragrunt's failure or warning shows. */
  async run(launch: Launch): Promise<Launched> {
    const launched = await this.launcher.run(launch);
    this.initialisedAt = launched.report?.init?.endedAt ?? this.initialisedAt;
    this.downloads.push(...downloadsIn(launched.report?.messages ?? [], this.unit, this.site.paths));
    if (await this.#entersWorkspace(launch, launched)) return this.run(launch);
    const errors = launched.report?.call === null ? errorsOf(launched.report) : "";
    const missing = [...errors.matchAll(/outputs: (\/[^\n:]*?)\/\.terragrunt-stack\/[^\n]* does not exist/g)];
    const skipped = (launched.report?.messages ?? []).flatMap(({ msg }) => [
      ...msg.matchAll(/^Stack unit .* config not found at (\/[^\n]*?)\/\.terragrunt-stack\//g),
    ]);
    const stacks = new Set([...missing, ...skipped].map(([, directory = ""]) => this.launcher.pathOf(directory)));
    const fresh = [...stacks].filter((directory) => !this.#generated.has(directory));
    for (const directory of fresh) if (await this.#generate(directory)) return launched;
    return fresh.length === 0 ? launched : this.run(launch);
  }

  /** Planlock's own commands then run where Terragrunt ran the binary, with the inputs and credentials that it gave. */
  enter({ directory, environment }: Call): void {
    const given = Object.entries(environment).filter(
      ([name]) => !NOT_FROM_THE_UNIT.test(name) && !(name in this.launcher.access),
    );
    this.commands.session.enter(join(this.site.paths.tree, this.launcher.pathOf(directory)), Object.fromEntries(given));
  }

  /** Checks the flags of a build that has no version number. One that has a number was checked before the run. */
  async #isTooOld(): Promise<boolean> {
    if (valid(this.launcher.version) !== null) return false;
    const { report } = await this.launcher.run({ args: ["find", "--help"], directory: "." });
    if (report === undefined || report.code === null) return false;
    return !FIND.filter((word) => word.startsWith("--")).every((flag) =>
      report.printed.includes(flag.replace(/=.*/, "")),
    );
  }

  /** True when `init` failed for want of a hosted backend's workspace, which is now selected. */
  async #entersWorkspace({ task }: Launch, { report, result }: Launched): Promise<boolean> {
    if (!report?.init || report.init.code === 0) return false;
    // The supervisor itself ended well, so the session has not kept the errors of `init`.
    this.commands.session.lastErrors = result.errors;
    this.enter(report.init);
    return this.commands.enterHostedWorkspace({ create: task?.command !== "output" });
  }

  async #generate(directory: string): Promise<Refusal | undefined> {
    this.#generated.add(directory);
    const launched = await this.launcher.run({ args: ["stack", "generate"], directory });
    return launched.report?.code === 0 ? undefined : this.explain(launched);
  }
}
