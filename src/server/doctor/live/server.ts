import { CHECK_NAMES } from "../../../domain/approval/branch-rules.ts";
import { code } from "../../../domain/text/text.ts";
import { hasFailed } from "../../github/accounts/deliveries.ts";
import { listChecks } from "../../github/writes/checks.ts";
import type { PullContext } from "./context.ts";
import { Broken, NotTried } from "./trial.ts";
import type { DeliveryLog } from "./webhooks.ts";

/** What GitHub logs, or a proxy answers, when nothing listens. */
const ABSENT = [0, 502, 503, 504];

/** GitHub's assumptions can be tried before a server runs, so the lack of one is no failure. */
export async function tryServer({ trial, scratch, head }: PullContext, log: DeliveryLog): Promise<void> {
  const isHeard = await trial.check("server-webhooks", async () => {
    const deliveries = await trial
      .read(
        () => log.read(),
        (seen) => seen.length === 0 && "the log is empty",
      )
      .catch(() => []);
    const [latest] = deliveries;
    if (latest === undefined) throw new NotTried("The App's log shows no webhook of this pull request.");
    const accepted = deliveries.filter((each) => !hasFailed(each)).length;
    if (accepted > 0) return `It took ${accepted} of ${deliveries.length}.`;
    const seen = `GitHub logs ${latest.status_code} for the latest.`;
    if (ABSENT.includes(latest.status_code)) throw new NotTried(`None is running, or GitHub cannot reach it. ${seen}`);
    throw new Broken(`${seen} \`planlock doctor\` names the remedy.`);
  });

  await trial.check("server-checks", async () => {
    if (!isHeard) throw new NotTried("No server has heard of the pull request.");
    if (!scratch.isListed) throw new NotTried(`\`repos\` in the operator's file leaves out ${code(scratch.fullName)}.`);
    const names = Object.values(CHECK_NAMES);
    const shown = await trial.read(
      () => listChecks(scratch.github, head),
      (runs) => {
        const missing = names.filter((name) => !runs.has(name));
        return missing.length > 0 && `there is no ${missing.map(code).join(" and no ")}. See the server's log`;
      },
    );
    return names.map((name) => `${code(name)}: ${shown.get(name)?.conclusion ?? "in progress"}.`).join(" ");
  });
}
