import { z } from "zod";
import type { ShownCheck } from "../../../domain/github-lag/own-writes.ts";
import { readRuns, readStatuses } from "../../github/branch-rules/other-checks.ts";
import { unlessStatus } from "../../github/client/failures.ts";
import { listChecks, shownAs, writeCheck, type WantedCheck } from "../../github/writes/checks.ts";
import type { PullContext } from "./context.ts";
import { filler } from "./filler.ts";
import { Broken, notTried } from "./trial.ts";

/** No rule requires it, and a server leaves it alone. Its id names no pull request, so a re-run plans nothing. */
const CHECK = { name: "planlock/doctor", title: "A trial", externalId: "doctor", detailsUrl: undefined };

const Latest = z.object({ check_runs: z.array(z.object({ conclusion: z.string().nullable() })) });
const Rerun = z.object({
  check_run: z.object({ external_id: z.string(), head_sha: z.string() }),
  sender: z.object({}),
});

export async function tryChecks({ trial, scratch: { github }, head, expected }: PullContext): Promise<void> {
  const summary = filler("A trial by `planlock doctor --live`.");
  let run: ShownCheck | undefined;
  /** As a server does, it goes by what it wrote last. Then it waits for GitHub to list just that. */
  const publish = async (level: WantedCheck["level"]): Promise<void> => {
    const wanted = { ...CHECK, summary, level };
    const { id } = (run = await trial.write(() => writeCheck(github, head, run, wanted)));
    await trial.read(
      async () => (await listChecks(github, head)).get(CHECK.name),
      (listed) =>
        listed?.id === id
          ? listed.digest !== shownAs(wanted).digest && "its conclusion, text or `external_id` is not as written"
          : "it is not the App's newest run of its name",
    );
  };

  const isWritten = await trial.check("check-run", async () => {
    await publish("pending");
    await publish("success");
  });
  if (!isWritten) return;

  await trial.check("check-others", async () => {
    await trial.read(
      () => readRuns(github, head, [CHECK.name]),
      ([result]) =>
        (result?.state !== "passed" || result.appId !== github.appId) && "a run does not read as its App's pass",
    );
    await trial.read(() => readStatuses(github, head, [], []));
  });

  // `latest` is the nearest that GitHub shows of what branch protection goes by, without a rule to try it on.
  await trial.check("check-newest", async () => {
    await trial.nextSecond();
    await publish("withdrawn");
    const route = "GET /repos/{owner}/{repo}/commits/{ref}/check-runs";
    await trial.read(
      () => github.api.call(route, { ref: head, check_name: CHECK.name, filter: "latest" }, Latest),
      ({ check_runs }) =>
        (check_runs.length === 0 || check_runs.some(({ conclusion }) => conclusion === "success")) &&
        "GitHub still counts the older, green run",
    );
  });

  const which = { check_run_id: run?.id };
  await trial.prepare("webhook-rerun", async () => {
    const route = "POST /repos/{owner}/{repo}/check-runs/{check_run_id}/rerequest";
    const pressing = trial.write(() => github.api.call(route, which, z.unknown()));
    await pressing.catch(notTried("The App could not press the button itself."));
    expected.push({
      assumption: "webhook-rerun",
      event: "check_run",
      action: "rerequested",
      matches: (_effects, payload) => {
        const { external_id, head_sha } = Rerun.parse(payload).check_run;
        return head_sha === head && external_id === CHECK.externalId;
      },
    });
  });

  await trial.check("check-completed", async () => {
    const change = async (fields: object): Promise<string> => {
      const route = "PATCH /repos/{owner}/{repo}/check-runs/{check_run_id}";
      return (await github.api.call(route, { ...which, ...fields }, z.object({ status: z.string() }))).status;
    };
    const status = await trial.write(() => unlessStatus([422], change({ status: "in_progress" })));
    if (status === undefined || status === "completed") return;
    await trial.write(() => change({ conclusion: "cancelled" }));
    throw new Broken("GitHub reopened it.");
  });
}
