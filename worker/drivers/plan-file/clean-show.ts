import { lchownSync, lstatSync, mkdirSync, rmSync, symlinkSync } from "node:fs";
import { basename, join } from "node:path";
import { isStandard } from "../../../src/config/repository/binaries.ts";
import { LOCK_FILE } from "../../../src/discovery/settings/lock-file.ts";
import { which } from "../../../src/toolchain/which.ts";
import type { Baseline } from "../../bundle/baseline.ts";
import { isBareBinary } from "../../engines/bare-binary.ts";
import { supports } from "../../engines/binary.ts";
import { makeReadable, toolPaths } from "../../engines/tools-directory.ts";
import { asSeen } from "../../run-directory/run-paths.ts";
import { writeForRun } from "../../run-directory/untrusted.ts";
import type { Commands } from "../commands/commands.ts";
import { exitedWith, type Result } from "../commands/session.ts";
import type { Variables } from "../site.ts";
import { UNKNOWN } from "./msgpack.ts";
import type { SavedPlan } from "./saved-plan.ts";
import { StaticFiles } from "./static-files.ts";

const MAX_ROUNDS = 10;

/** They change what the binary reads, or make a shell, a loader or an interpreter run something. */
const STEERING =
  /^(TF_(?!IN_AUTOMATION$|INPUT$)|TERRAFORM_CONFIG$|(LD|DYLD|BASH|PYTHON|PERL|RUBY)|NODE_(OPTIONS|PATH)$|(ENV|PS4|SHELLOPTS|GCONV_PATH)$)/;
/** Such as a region. It names no file and no command. */
const PLAIN_WORD = /^[\w.@:-]*$/;

/** A wrapper or an engine may need the stack's credentials to run at all. The binary itself needs nothing. */
function variablesFor({ session: { site, environment } }: Commands, isBare: boolean): Variables {
  const { host, paths, settings } = site;
  const { TF_DATA_DIR: _, ...all } = environment;
  if (host.kind === "laptop") return all;
  const isKept = ([name, value]: [string, string]): boolean =>
    isBare
      ? ["PATH", "CHECKPOINT_DISABLE"].includes(name)
      : !STEERING.test(name) && (settings.envValues?.[name] !== value || PLAIN_WORD.test(value));
  const kept = Object.fromEntries(Object.entries(all).filter(isKept));
  return { ...kept, HOME: paths.scratch, TMPDIR: paths.scratch, TF_CLI_CONFIG_FILE: paths.cliConfig };
}

/** The installed binary in place of the wrapper that `binary` names, if it is the release that the wrapper ran. */
async function unwrapped({ session: { site }, version }: Commands): Promise<string | undefined> {
  const { host, tools } = site;
  if (tools.engine !== undefined || isStandard(tools.choice.settings.binary)) return undefined;
  const isSame = (await tools.choice.installed(version.product)) === version.number;
  return isSame ? which(version.product, host.environment.PATH ?? "") : undefined;
}

/** For a version manager's shim, which would look for the stack's own. */
function versionFiles({ version: { product, number } }: Commands): Record<string, string> {
  const name = product === "tofu" ? "opentofu" : product;
  return { [`.${name}-version`]: `${number}\n`, ".tool-versions": `${name} ${number}\n` };
}

function asJson({ variables }: SavedPlan): string {
  return JSON.stringify(variables, (_, value: unknown) =>
    value instanceof Map ? Object.fromEntries(value) : value === UNKNOWN ? null : value,
  );
}

/**
 * Runs `show -json` on a copy of the plan, in a directory that holds only what Planlock has just written there. Of all
 * that the run has touched it needs the providers alone, which the binary holds to the checksums in `lock`.
 */
export async function cleanShow(
  commands: Commands,
  saved: SavedPlan,
  lock: string | null,
  baseline?: Baseline,
): Promise<Result> {
  const { session, version } = commands;
  const { paths, tools, log } = session.site;
  const isBare = isBareBinary(tools, paths);
  const writable = [paths.scratch, ...(tools.engine === undefined ? [] : [toolPaths(paths).notes])];
  for (const stale of [paths.reading, ...writable]) rmSync(stale, { recursive: true, force: true });
  // The sandbox would show what a link there leads to.
  if (!lstatSync(paths.providers, { throwIfNoEntry: false })?.isDirectory()) rmSync(paths.providers, { force: true });
  const { uid, gid } = lstatSync(paths.work);
  for (const directory of writable) {
    mkdirSync(directory, { mode: 0o700 });
    lchownSync(directory, uid, gid);
  }

  // A module's `source` or a provider's `for_each` may come from a variable or a file.
  const isEarly = supports(version, "earlyVariables");
  const needsVariables = isEarly && saved.variables.size > 0;
  const files = {
    ...(lock !== null && { [LOCK_FILE]: lock }),
    ...(needsVariables && { "terraform.tfvars.json": asJson(saved) }),
    ...(!isBare && versionFiles(commands)),
  };
  function prepare(directory: string): void {
    makeReadable(join(directory, ".terraform"));
    symlinkSync(asSeen(paths, paths.providers), join(directory, ".terraform/providers"));
    for (const [name, content] of Object.entries(files)) writeForRun(join(directory, name), content);
  }
  prepare(paths.reading);
  writeForRun(paths.shownPlan, saved.bytes);

  const file = (await unwrapped(commands)) ?? null;
  const args = ["show", "-json", "-no-color", paths.shownPlan];
  const show = (directory: string): Promise<Result> =>
    session.launch({
      command: "show",
      shown: `${basename(file ?? tools.binary)} ${args.join(" ")}`,
      file,
      args,
      directory,
      environment: variablesFor(commands, isBare),
      reading: { writable, bare: isBare },
    });

  let [result, directory] = [await show(paths.reading), paths.reading];
  // A wrapper or an engine could run a file that it finds.
  if (!isEarly || !isBare) return result;
  const staticFiles = new StaticFiles(session, baseline);
  // One file may name the next.
  for (let round = 0; round < MAX_ROUNDS && exitedWith(result, 1); round += 1) {
    if (!(await staticFiles.copyMissing(result.plain, directory))) break;
    if (round === 0) prepare((directory = staticFiles.directory));
    log.write("Reading the plan again, with a copy of each file that `show` asked for");
    session.lastErrors = [];
    result = await show(directory);
  }
  return result;
}
