import { execa } from "execa";
import type { WorkerRecord } from "../../src/protocol/queue/workers.ts";
import { which } from "../../src/toolchain/which.ts";
import { InstalledVersions } from "../engines/versions.ts";

const NAMES = ["git", "tofu", "terraform", "terragrunt", "conftest"];

async function gitVersion(path: string): Promise<string | undefined> {
  const git = which("git", path);
  if (git === undefined) return undefined;
  const { stdout } = await execa(git, ["--version"], { cwd: "/", stdin: "ignore", reject: false, timeout: 30_000 });
  return /^git version (\d+(?:\.\d+)+)/.exec(stdout ?? "")?.[1];
}

/** What this machine has to run stacks with, as its worker's record tells it. */
export class Programs {
  readonly #path: string;
  readonly #names: readonly string[];
  readonly #installed: InstalledVersions;
  #git: string | undefined;

  /** `listed` is the operator's `binaries`. */
  constructor(path: string, listed: readonly string[]) {
    this.#path = path;
    this.#names = [...NAMES, ...listed];
    this.#installed = new InstalledVersions(path);
  }

  found(): string[] {
    return this.#names.filter((name) => which(name, this.#path) !== undefined);
  }

  /** Of those whose version matters. One that does not say is left out. Never rejects. */
  async versions(): Promise<NonNullable<WorkerRecord["versions"]>> {
    this.#git ??= await gitVersion(this.#path);
    const versions: Record<string, string> = this.#git === undefined ? {} : { git: this.#git };
    for (const product of ["tofu", "terraform"] as const) {
      const file = which(product, this.#path);
      const version = file && (await this.#installed.of(product, file).catch(() => undefined));
      if (version) versions[product] = version;
    }
    return versions;
  }
}
