import type { Usage } from "../../github/client/usage.ts";
import { defaultBranchName } from "../../github/reads/branches.ts";
import type { TrialContext } from "./context.ts";
import { Broken, NotTried, seconds } from "./trial.ts";

/** Octokit dates the App's JWT this far back, and GitHub refuses one from the future. */
const MAX_SKEW_MS = 30_000;
const RESET_WITHIN_MS = 3_600_000 + 2 * MAX_SKEW_MS;
/** A running server spends the same limit, so one reading of it proves nothing. */
const REREADS = 10;

export async function tryReplies({ trial, scratch }: TrialContext): Promise<void> {
  const { github, person, usage } = scratch;
  const reread = async (): Promise<Usage | undefined> => {
    await trial.read(() => defaultBranchName(github));
    return usage.at(-1);
  };

  await trial.check("clock", async () => {
    // The header is cut to the second, and written at some time during the request.
    const skew = await trial.read(async () => {
      const [before, theirs, after] = [Date.now(), await person.now(), Date.now()];
      return Math.max(0, theirs - after) - Math.max(0, before - theirs - 1000);
    });
    const seen = `This machine is ${seconds(Math.abs(skew))} ${skew > 0 ? "behind" : "ahead"}.`;
    if (Math.abs(skew) > MAX_SKEW_MS) throw new Broken(`${seen} Have it set its clock from the network.`);
    return skew === 0 ? "To the second." : seen;
  });

  await trial.check("rate-limit", async () => {
    const limit = (await reread())?.limit;
    if (limit === undefined) throw new NotTried("Replies name no limit. An Enterprise Server has none by default.");
    const left = limit.resetAt - (await trial.read(() => person.now()));
    if (left < -MAX_SKEW_MS || left > RESET_WITHIN_MS) throw new Broken("`x-ratelimit-reset` is not within the hour.");
    return `${limit.remaining} of ${limit.limit} requests are left.`;
  });

  const unchanged: Usage[] = [];
  const hasTags = await trial.check("etag", async () => {
    for (let count = 0; count < REREADS; count++) {
      const reply = await reread();
      if (reply?.status === 304) unchanged.push(reply);
    }
    if (unchanged.length === 0) throw new Broken(`None of ${REREADS} reads was. A proxy may be dropping \`ETag\`.`);
    return `${unchanged.length} of ${REREADS} reads were.`;
  });
  await trial.check("etag-free", () => {
    const left = unchanged.flatMap(({ limit }) => limit?.remaining ?? []);
    if (!hasTags || left.length < REREADS / 2) throw new NotTried("Too few 304s named a limit.");
    if (new Set(left).size === left.length) throw new Broken(`Each of ${left.length} lowered what is left.`);
  });
}
