import { join } from "node:path";
import type { Baseline } from "../bundle/baseline.ts";
import { versionLabel } from "../engines/binary.ts";
import { readLock } from "../providers/lock-file.ts";
import { withNeededRelease } from "./binary-choice/required-version.ts";
import { applyOutcome } from "./commands/apply-outcome.ts";
import type { Commands } from "./commands/commands.ts";
import { isHosted } from "./commands/hosted.ts";
import { exitedWith } from "./commands/session.ts";
import type { Attempt, Driver, PreparedApply, Refusal } from "./driver.ts";
import { INIT_REMEDY, PLAN_REMEDY } from "./errors/diagnostics.ts";
import { checkLock } from "./errors/lock-advice.ts";
import { summarisePlan } from "./plan/summary.ts";
import { showStoredPlan } from "./plan-file/read-plan-file.ts";
import { type CodeLayout, dataOf } from "./planned-code/code-layout.ts";
import type { Variables } from "./site.ts";
import { initialisedBackend } from "./state/state-location.ts";

/** Drives a plain OpenTofu or Terraform root module. */
export function rootModule(commands: Commands): Driver {
  const { session, workspace } = commands;
  const { paths, stackPath, settings, keys, redactor } = session.site;
  const hasHostedBackend = async (): Promise<boolean> => isHosted(await initialisedBackend(session));

  async function init(flags: readonly string[], access?: Variables): Promise<Refusal | undefined> {
    const result = await session.run("init", [...commands.initFlags, ...flags], access);
    return exitedWith(result, 0) ? undefined : session.explain(result, INIT_REMEDY);
  }

  /**
   * Fetches modules and providers, and runs none of them. As on a laptop, `init` may complete the lock file: it keeps
   * each locked version, and refuses a package that fits none of the locked checksums.
   */
  async function download(hostedWorkspace: { create: boolean }, access: Variables): Promise<Attempt<void>> {
    const lock = (): Promise<string | null> => readLock(paths.tree, session.directory);
    const committed = await lock();
    let failed = await init([], access);
    if (failed && (await commands.enterHostedWorkspace(hostedWorkspace))) failed = await init([], access);
    return failed ?? (await commands.checkState()) ?? checkLock(session.site, committed, await lock());
  }

  /** After `init`, and before any provider runs. */
  async function layoutOf(baseline: Baseline): Promise<CodeLayout> {
    const [directory, initialisedAt] = [join(baseline.tree, stackPath), Date.now()];
    const [data, lock] = await Promise.all([dataOf(session, baseline), readLock(baseline.tree, directory)]);
    await baseline.addDownloads(join(data.dataDirectory, "modules"), initialisedAt);
    const given = [...settings.varFiles, ...(settings.backendFiles ?? [])];
    const settingsFiles = given.map((file) => join(baseline.tree, file));
    const lockFiles = [{ directory, texts: [lock] }];
    return { directory, ...data, initialisedAt, lock, lockFiles, settingsFiles, copy: null };
  }

  return {
    commands,
    binaryVersion: versionLabel(commands.version),
    init: (fetching) => fetching((access) => download({ create: true }, access)),

    async plan(destroy, _fetching, baseline) {
      const layout = await layoutOf(baseline);
      const unselected = await commands.selectWorkspace();
      if (unselected) return unselected;
      const planned = await session.run("plan", commands.planFlags(destroy));
      if (!exitedWith(planned, 0, 2)) return session.explain(planned, PLAN_REMEDY);
      return { ok: true, value: { exitedWith2: exitedWith(planned, 2), mocked: [], layout } };
    },

    async read(fetching) {
      const fetched = await fetching((access) => download({ create: false }, access));
      if (fetched.ok) return commands.outputs();
      // A hosted workspace that does not exist fails `init`, and has no outputs all the same.
      const names = workspace !== null && (await hasHostedBackend()) ? await commands.workspaces() : fetched;
      if (names.ok && !names.value.includes(workspace ?? "")) return commands.outputs();
      return withNeededRelease(commands, fetched);
    },

    async workspaces(fetching) {
      const reached = await fetching(async (access): Promise<Attempt<string[] | undefined>> => {
        const failed = await init([], access);
        // A `remote` backend is set up although `init`, with no workspace selected, has failed.
        if (!failed || (await hasHostedBackend())) return { ok: true, value: undefined };
        const offered = await commands.offeredWorkspaces(access);
        return offered === undefined ? failed : { ok: true, value: offered };
      });
      if (!reached.ok) return withNeededRelease(commands, reached);
      if (reached.value !== undefined) return { ok: true, value: reached.value };
      return (await commands.checkState()) ?? commands.workspaces();
    },

    /** Modules and the lock file are the bundle's, since fetching again could bring other code than was planned. */
    async prepareApply(shownPlan) {
      commands.useWorkspace();
      const failed = (await init(["-get=false", "-lockfile=readonly"])) ?? (await commands.checkState());
      if (failed) return failed;
      const shown = await showStoredPlan(commands, shownPlan);
      if (!shown.ok) return shown;
      const variables = commands.applyVariables(shown.value);
      const apply: PreparedApply["apply"] = async (signal) =>
        applyOutcome(await session.run("apply", commands.applyFlags, variables, signal), session);
      const contents = summarisePlan(shown.value, keys, redactor);
      return { ok: true, value: { contents, json: shown.value.json, workingPath: stackPath, apply } };
    },
  };
}
