import { onTestFinished } from "vitest";
import { serverSettings } from "../../../src/config/environment/server-settings.ts";
import { DEFAULT_LIMITS } from "../../../src/config/operator/allowlist.ts";
import { appOf } from "../../../src/server/doctor/github.ts";
import { MINIMAL_LOOKUPS } from "../../../src/server/doctor/live/context.ts";
import * as deliveries from "../../../src/server/github/accounts/deliveries.ts";
import * as grants from "../../../src/server/github/accounts/grants.ts";
import { installationIds, latestUpdates, repositoriesOf } from "../../../src/server/github/accounts/installations.ts";
import { GitHubUsers } from "../../../src/server/github/accounts/users.ts";
import * as branches from "../../../src/server/github/reads/branches.ts";
import { readDefaultFile } from "../../../src/server/github/reads/files.ts";
import * as pulls from "../../../src/server/github/reads/pulls.ts";
import { listChecks, writeCheck } from "../../../src/server/github/writes/checks.ts";
import * as comments from "../../../src/server/github/writes/comments.ts";
import * as issues from "../../../src/server/github/writes/issues.ts";
import { authorize, CALLBACK, redeem } from "../../demo/github/oauth-client.ts";
import { scratchWorld } from "../doctor/live-world.ts";

/** Makes each request that src/server/github has, against the stand-in, which it returns. A new request needs a line here. */
export async function callEverything() {
  const { github: standIn, env } = await scratchWorld(onTestFinished, { rateLimits: false });
  const checked = serverSettings({ ...env, DATABASE_URL: "postgres://localhost/planlock" });
  if (!checked.ok) throw new Error(checked.problems[0]?.summary);
  const app = await appOf(checked.value);
  const repo = await standIn.createRepository({
    owner: "acme",
    name: "open",
    isPublic: true,
    files: { CODEOWNERS: "* @acme/sre\n" },
  });
  const github = app.repository(repo, { limits: DEFAULT_LIMITS, modules: [] });

  await app.createdAt();
  await grants.readAppGrants(app);
  await grants.readInstallationGrants(app);
  await grants.readHook(app);
  await installationIds(app);
  await repositoriesOf(app, repo.installationId);
  await latestUpdates(app, github.repository, 0);
  await readDefaultFile(github, "CODEOWNERS");
  const { tip } = await branches.readDefaultBranch(github);

  // A bot's pull request under every kind of rule.
  standIn.setTeam("acme/sre", ["reviewer"]);
  repo.setRole("reviewer", "write");
  repo.setRole("reader", "read");
  repo.protect("main", {
    classic: { checks: [{ name: "lint", appId: 7 }] },
    reviewRulesets: [
      { codeOwners: true, lastPushApproval: true, teams: [{ team: "acme/sre", patterns: ["*"], needed: 1 }] },
    ],
  });
  const pull = await repo.openPull({
    branch: "change",
    files: Object.fromEntries(Array.from({ length: 300 }, (_, index) => [`${index}.tf`, ""])),
    author: "agent[bot]",
  });
  await pull.review("reviewer", "APPROVED");
  await pull.report({ kind: "status", name: "lint", state: "success", by: { id: 7, slug: "ci" } });
  const everything = {
    ...MINIMAL_LOOKUPS,
    logins: ["reader"],
    reviews: true,
    rulesAfter: 0,
    checks: { named: [], ofBranch: true },
  };
  await pulls.readFacts(github, pull.number, everything);
  await pulls.openPulls(github);
  await pulls.recentPulls(github);
  await branches.descendsFrom(github, pull.head, tip);

  const check = {
    name: "a",
    level: "pending",
    title: "t",
    summary: "s",
    externalId: "1",
    detailsUrl: undefined,
  } as const;
  await writeCheck(github, pull.head, await writeCheck(github, pull.head, undefined, check), check);
  await listChecks(github, pull.head);

  const { id } = await comments.createComment(github, pull.number, "one");
  await comments.editComment(github, id, "two");
  await comments.react(github, id);
  await comments.ownComments(github, pull.number);
  await comments.ownCommentsSince(github, 0).next();
  await comments.deleteComment(github, id);

  const issue = await issues.createIssue(github, { title: "t", body: "b" });
  await issues.editIssue(github, issue.number, { state: "closed" });
  await issues.issuesBy(github, await app.login());

  await pull.merge({ bypass: true });
  await pulls.readFacts(github, pull.number, MINIMAL_LOOKUPS);

  await deliveries.failedDeliveries(app, 0, 10);
  const delivery = (await deliveries.latestDelivery(app))!;
  await deliveries.deliveredPayload(app, delivery);
  await deliveries.redeliver(app, delivery);

  standIn.callbackUrls = [CALLBACK];
  const { access_token } = await redeem(standIn, { code: await authorize(standIn, "reviewer") });
  const pauses = { pause: async () => {}, pauseLeft: async () => 0 };
  const users = new GitHubUsers(checked.value, {} as any, pauses);
  await users.login(access_token);
  await users.repository({ login: "reviewer", token: access_token }, "acme", "open");
  await users.repositories({ login: "reviewer", token: access_token });
  return standIn;
}
