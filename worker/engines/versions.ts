import { createReadStream } from "node:fs";
import { readdir, realpath, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { execa } from "execa";
import { exactVersion, type Product } from "../../src/config/repository/binaries.ts";
import { sha256OfFile } from "../files/checksums.ts";
import { parseVersion, type Version } from "./binary.ts";

/** Runs the program outside any sandbox, so it must be the operator's or be signed. */
export async function versionText(file: string, path: string): Promise<string> {
  const { stdout } = await execa(file, ["--version"], {
    cwd: "/",
    env: { PATH: path, CHECKPOINT_DISABLE: "1" },
    extendEnv: false,
    stdin: "ignore",
    reject: false,
    timeout: 30_000,
  });
  return stdout ?? "";
}

async function askVersion(product: Product, file: string, path: string): Promise<string | undefined> {
  const said = await versionText(file, path);
  if (product !== "terragrunt") {
    const version = parseVersion(said);
    return version?.product === product ? version.number : undefined;
  }
  return exactVersion(/version (\S+)/.exec(said)?.[1] ?? "");
}

/** Some builds of Terragrunt call themselves `latest`. Conda's record has the number; any other goes by its checksum. */
async function identifyUnnumbered(file: string): Promise<string> {
  const records = await readdir(join(dirname(dirname(await realpath(file))), "conda-meta")).catch(() => []);
  const number = records.map((name) => /^terragrunt-([\d.]+)-[^-]+\.json$/.exec(name)?.[1]).find(Boolean);
  return number ?? `sha256:${(await sha256OfFile(file)).slice(0, 16)}`;
}

/** As Go records it in each program that it builds. */
const MAIN_PACKAGES = {
  tofu: "path\tgithub.com/opentofu/opentofu/cmd/tofu\n",
  terraform: "path\tgithub.com/hashicorp/terraform\n",
};

async function fileContains(file: string, text: string): Promise<boolean> {
  let tail = Buffer.alloc(0);
  const chunks: AsyncIterable<Buffer> = createReadStream(file, { highWaterMark: 2 ** 20 });
  for await (const chunk of chunks) {
    if (chunk.includes(text) || Buffer.concat([tail, chunk.subarray(0, text.length)]).includes(text)) return true;
    tail = Buffer.from(chunk.subarray(-text.length));
  }
  return false;
}

async function keyOf(product: Product, file: string): Promise<string> {
  const { ino, size, mtimeMs } = await stat(file);
  return `${product} ${file} ${ino} ${size} ${mtimeMs}`;
}

/** Which release a program on this machine is. Each is asked once, away from any repository, until it is replaced. */
export class InstalledVersions {
  readonly #path: string;
  readonly #versions = new Map<string, string>();
  readonly #genuine = new Map<string, boolean>();

  constructor(path: string) {
    this.#path = path;
  }

  async of(product: Product, file: string): Promise<string | undefined> {
    const key = await keyOf(product, file);
    const version =
      this.#versions.get(key) ??
      (await askVersion(product, file, this.#path)) ??
      (product === "terragrunt" ? await identifyUnnumbered(file) : undefined);
    if (version !== undefined) this.#versions.set(key, version);
    return version;
  }

  /** The release that it is wherever it runs. A wrapper has none, since it may choose one by the stack's files. */
  async fixed(product: Version["product"], file: string): Promise<Version | undefined> {
    const key = await keyOf(product, file);
    const genuine = this.#genuine.get(key) ?? (await fileContains(file, MAIN_PACKAGES[product]).catch(() => false));
    this.#genuine.set(key, genuine);
    const number = genuine ? await this.of(product, file) : undefined;
    return number === undefined ? undefined : { product, number };
  }
}
