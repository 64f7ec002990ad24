import { readdir, realpath, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { execa } from "execa";
import { exactVersion, type Product } from "../../src/config/binaries.ts";
import { sha256OfFile } from "../downloads/cache.ts";
import { parseVersion } from "./binary.ts";

async function ask(product: Product, file: string, path: string): Promise<string | undefined> {
  const { stdout } = await execa(file, ["--version"], {
    cwd: "/",
    env: { PATH: path, CHECKPOINT_DISABLE: "1" },
    extendEnv: false,
    stdin: "ignore",
    reject: false,
    timeout: 30_000,
  });
  const said = stdout ?? "";
  if (product !== "terragrunt") {
    const version = parseVersion(said);
    return version?.product === product ? version.number : undefined;
  }
  return exactVersion(/version (\S+)/.exec(said)?.[1] ?? "");
}

/** Some builds of Terragrunt call themselves `latest`. Conda's record has the number; any other goes by its checksum. */
async function unnumbered(file: string): Promise<string> {
  const records = await readdir(join(dirname(dirname(await realpath(file))), "conda-meta")).catch(() => []);
  const number = records.map((name) => /^terragrunt-([\d.]+)-[^-]+\.json$/.exec(name)?.[1]).find(Boolean);
  return number ?? `sha256:${(await sha256OfFile(file)).slice(0, 16)}`;
}

/** Which release a program on this machine is. Each is asked once, away from any repository, until it is replaced. */
export class InstalledVersions {
  readonly #path: string;
  readonly #known = new Map<string, { stamp: string; version: string }>();

  constructor(path: string) {
    this.#path = path;
  }

  async of(product: Product, file: string): Promise<string | undefined> {
    const { ino, size, mtimeMs } = await stat(file);
    const stamp = `${ino} ${size} ${mtimeMs}`;
    const known = this.#known.get(file);
    if (known?.stamp === stamp) return known.version;
    const version =
      (await ask(product, file, this.#path)) ?? (product === "terragrunt" ? await unnumbered(file) : undefined);
    if (version !== undefined) this.#known.set(file, { stamp, version });
    return version;
  }
}
