import { copyFile, link, mkdir, mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join, relative } from "node:path";
import { afterAll, beforeAll } from "vitest";
import { TEST_PROVIDERS } from "../../../src/toolchain/tools.ts";
import { install } from "../../support/installation.mjs";
import { Laptop } from "../../support/laptop.mjs";
import { PLATFORM, sha256, zip } from "../../support/releases.ts";
import { publicPath } from "../../worker/support/sandboxes.ts";
import { moduleFiles } from "./fixtures/modules.ts";

/**
 * The tests' mirror, where any user can read it. The null provider is a zip there, as a registry serves it, so that a
 * lock file's `zh:` checksum can vouch for it. Gives that checksum.
 */
async function publishMirror(mirror) {
  const source = process.env.PLANLOCK_TEST_MIRROR!;
  let packed;
  for (const entry of await readdir(source, { recursive: true, withFileTypes: true })) {
    if (!entry.isFile()) continue;
    const from = join(entry.parentPath, entry.name);
    const path = relative(source, from);
    const [host, , name] = path.split("/");
    if (name === "null") {
      packed ??= zip({ [entry.name]: await readFile(from) });
      const folder = join(mirror, host, "hashicorp/null");
      await mkdir(folder, { recursive: true });
      await writeFile(join(folder, `terraform-provider-null_${TEST_PROVIDERS.null}_${PLATFORM}.zip`), packed);
    } else {
      await mkdir(dirname(join(mirror, path)), { recursive: true });
      await link(from, join(mirror, path)).catch(() => copyFile(from, join(mirror, path)));
    }
  }
  return `zh:${sha256(packed)}`;
}

/** A server and a worker with that sandbox, a laptop, and a repository of modules. `s3` gives a running SeaweedFS. */
export function useWorld(sandbox, s3) {
  const world: any = {};
  let open;

  beforeAll(async () => {
    open = await mkdtemp(join(tmpdir(), "planlock-differential-"));
    const mirror = join(open, "mirror");
    const [PATH, nullChecksum] = [await publicPath(open), await publishMirror(mirror)];
    const secrets = { PASSPHRASE: "a passphrase for the state", ...s3().environment };
    const grants = Object.keys(secrets).map((name) => [name, { ref: `env:STACKS_${name}`, repos: ["acme/*"] }]);
    const installation = await install({
      env: { PATH, ...Object.fromEntries(Object.entries(secrets).map(([name, value]) => [`STACKS_${name}`, value])) },
      operator: {
        sandbox,
        provider_mirror: mirror,
        repos: [{ match: ["acme/*"], modules: ["acme/modules"] }],
        secrets: Object.fromEntries(grants),
      },
    });
    const laptop = await Laptop.create(installation, { mirror });
    Object.assign(world, { installation, laptop });

    let count = 0;
    world.createRepository = async (name = `infra-${++count}`) => {
      const repo = await installation.github.createRepository({ owner: "acme", name, files: { "README.md": name } });
      for (const login of ["author", "reviewer"]) repo.setRole(login, "write");
      await laptop.signIn(repo);
      return repo;
    };
    const repo = await world.createRepository("modules");
    const modules = { url: laptop.url(repo), commits: {} };
    for (const revision of [1, 2]) {
      const tag = `v${revision}.0.0`;
      modules.commits[revision] = await laptop.push(repo, { branch: `to-${tag}`, files: moduleFiles(revision), tag });
      await repo.resetBranch("main", modules.commits[revision]);
    }
    world.placesOf = ({ name }) => ({
      name,
      unique: `${sandbox}-${process.pid}-${name}`,
      states: `${installation.states.url}/state`,
      bucket: s3().bucket,
      secrets,
      modules,
      nullChecksum,
    });
  });

  afterAll(async () => {
    await world.installation?.stop();
    await rm(open, { recursive: true, force: true });
  });
  return world;
}
