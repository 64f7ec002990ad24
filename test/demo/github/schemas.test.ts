import { expect, test } from "vitest";
import { ROUTES, type Exchange } from "../../support/github/stand-in.ts";
import { extracted, schemaViolations } from "../../support/github-schemas.ts";
import { convert, createApp } from "./manifest-client.ts";
import { authorize, redeem } from "./oauth-client.ts";
import { INFRA, QUERY, startWorld } from "./world.ts";

test("every route and every webhook satisfies GitHub's schemas", async () => {
  const { github, repo, app, octokit, received, mint, expectClean } = await startWorld();
  const { issues, pulls, checks, repos } = octokit.rest;
  github.setTeam("acme/sre", ["reviewer"]);
  await repo.commit("release", { "release.tf": "" });
  const pull = await repo.openPull({ branch: "feature/é", files: { "a.tf": "" } });
  const fork = await repo.openPull({ branch: "main", files: { "b.tf": "" }, fork: true, author: "stranger" });

  for (const each of [pull, fork]) {
    const [pull_number, issue_number] = [each.number, each.number];
    await each.push({ [`c${pull_number}.tf`]: "" });
    await each.editTitle("Another title");
    await each.retarget("release");
    await each.retarget("main");
    await each.setDraft(true);
    await each.setDraft(false);
    await each.dismiss((await each.review("reviewer", "APPROVED")).id);
    const { id } = await each.comment("helper[bot]", "one");
    await each.editComment(id, "two");
    await each.close();
    await each.reopen();

    const comment_id = (await issues.createComment({ ...INFRA, issue_number, body: "one" })).data.id;
    await octokit.rest.reactions.createForIssueComment({ ...INFRA, comment_id, content: "eyes" });
    await issues.updateComment({ ...INFRA, comment_id, body: "two" });
    await issues.getComment({ ...INFRA, comment_id });
    await issues.listComments({ ...INFRA, issue_number });
    await issues.listCommentsForRepo(INFRA);
    await issues.deleteComment({ ...INFRA, comment_id });
    await each.deleteComment(id);

    const check_run_id = (await checks.create({ ...INFRA, name: "gate", head_sha: each.head })).data.id;
    await each.rerun("gate");
    await checks.update({ ...INFRA, check_run_id, conclusion: "success", output: { title: "t", summary: "s" } });
    await each.rerun("gate");
    await each.rerunSuite();
    const by = { id: 7, slug: "ci" };
    for (const state of ["pending", "success"]) await each.report({ kind: "run", name: "lint", state, by });
    await each.report({ kind: "status", name: "lint", state: "failure", by });
    await repos.listCommitStatusesForRef({ ...INFRA, ref: each.head });
    await each.leave(
      { event: "assigned", actor: "Copilot", assignee: "author" },
      { event: "copilot_work_started", actor: "author", app: "copilot-swe-agent" },
    );
    await issues.listEventsForTimeline({ ...INFRA, issue_number });
    await pulls.listFiles({ ...INFRA, pull_number });
    await checks.listForRef({ ...INFRA, ref: each.head });
    await pulls.get({ ...INFRA, pull_number });
    await pulls.listReviews({ ...INFRA, pull_number });
  }
  await octokit.rest.git.getRef({ ...INFRA, ref: "heads/feature/é" });
  await (await repo.enqueue([pull, fork])).destroy();
  await (await repo.enqueue([pull])).merge({ bypass: true });
  await fork.merge({ method: "squash" });
  await repo.commit("by-hand", { "d.tf": "" });
  const headers = { authorization: `Bearer ${github.userToken("author", repo)}` };
  const body = JSON.stringify({ title: "By hand", head: "by-hand", base: "main" });
  await fetch(`${github.url}/api/v3/repos/acme/infra/pulls`, { method: "POST", headers, body });
  const asPerson = (method: string, path: string, fields?: object) =>
    fetch(`${github.url}/api/v3/repos/acme/infra/${path}`, { method, headers, body: JSON.stringify(fields) });
  await repo.commit("by-app", { "e.tf": "" });
  const byApp = (await pulls.create({ ...INFRA, title: "By the App", head: "by-app", base: "release" })).data;
  const review: any = await (await asPerson("POST", `pulls/${byApp.number}/reviews`, { event: "APPROVE" })).json();
  await pulls.dismissReview({ ...INFRA, pull_number: byApp.number, review_id: review.id, message: "No" });
  const run = (await checks.create({ ...INFRA, name: "gate", head_sha: byApp.head.sha, conclusion: "success" })).data;
  await checks.rerequestRun({ ...INFRA, check_run_id: run.id });
  expect((await asPerson("PUT", `pulls/${byApp.number}/merge`, { sha: byApp.head.sha })).status).toBe(200);
  expect((await asPerson("DELETE", "git/refs/heads/by-app")).status).toBe(204);
  const issue_number = (await issues.create({ ...INFRA, title: "Drift", body: "one" })).data.number;
  await issues.update({ ...INFRA, issue_number, body: "two", state: "closed" });
  await repos.getContent({ ...INFRA, path: "a.tf" });
  await issues.listForRepo({ ...INFRA, state: "all" });
  await pulls.list({ ...INFRA, state: "all" });
  await pulls.get({ ...INFRA, pull_number: 1 });
  await expect(pulls.get({ ...INFRA, pull_number: 9 })).rejects.toMatchObject({ status: 404 });
  await repos.get(INFRA);
  await repos.compareCommitsWithBasehead({ ...INFRA, basehead: `${pull.head}...${await repo.tip("main")}` });
  await repos.listActivities(INFRA);
  const [file] = (await octokit.rest.git.getTree({ ...INFRA, tree_sha: await repo.tip("main") })).data.tree;
  await octokit.rest.git.getBlob({ ...INFRA, file_sha: file!.sha });
  await repos.checkCollaborator({ ...INFRA, username: "author" });
  await octokit.rest.apps.getBySlug({ app_slug: "ci" });
  await octokit.rest.teams.list({ org: "acme" });
  await repos.getCollaboratorPermissionLevel({ ...INFRA, username: "author" });
  await octokit.rest.teams.getMembershipForUserInOrg({ org: "acme", team_slug: "sre", username: "reviewer" });
  await octokit.rest.apps.listReposAccessibleToInstallation();
  await octokit.request("GET /search/issues", { q: "is:pr is:open user:acme updated:>=2020-01-01T00:00:00Z" });
  await octokit.graphql(QUERY, { owner: "acme", name: "infra", number: 1 });
  await mint({ repository_ids: [repo.id], permissions: { contents: "read" } });
  await app.rest.apps.getAuthenticated();
  await app.rest.apps.getWebhookConfigForApp();
  await app.rest.apps.listInstallations();
  repo.protect("feature/é", { classic: { checks: [{ name: "a" }] }, rulesets: [[{ name: "b", appId: 1 }]] });
  const teams = [{ team: "acme/sre", patterns: ["*"], needed: 1 }];
  repo.protect("release", { reviewRulesets: [{ approvals: 1, teams, workflows: ["ci.yml"], ofOrganization: true }] });
  for (const branch of ["main", "release", "feature/é"]) {
    await repos.getBranch({ ...INFRA, branch });
    await repos.getBranchRules({ ...INFRA, branch });
  }
  const [delivery] = (await app.rest.apps.listWebhookDeliveries()).data;
  await app.rest.apps.getWebhookDelivery({ delivery_id: delivery!.id });
  await app.rest.apps.redeliverWebhookDelivery({ delivery_id: delivery!.id });
  await github.webhooksAnswered();
  repo.setRole("author", "write");
  const { access_token } = await redeem(github, { code: await authorize(github, "author") });
  const own = [
    "user",
    "user/installations",
    `user/installations/${repo.installationId}/repositories`,
    "repos/acme/infra",
  ];
  for (const path of own) {
    const response = await fetch(`${github.url}/api/v3/${path}`, {
      headers: { authorization: `Bearer ${access_token}` },
    });
    expect(response.status).toBe(200);
  }
  await convert(github, await createApp(`${github.url}/settings/apps/new`));

  expectClean();
  const name = ({ method, route }: { method: string; route: string }) => `${method} ${route}`;
  expect(new Set(github.traffic.map(name))).toEqual(new Set(ROUTES.map(name)));
  expect(new Set(received)).toEqual(new Set(Object.keys(extracted.webhooks)));
});

test("the validator fails on bad traffic", async () => {
  const { github, repo, octokit } = await startWorld();
  const pull = await repo.openPull({ branch: "a", files: { "a.tf": "" } });
  await octokit.rest.checks.create({ ...INFRA, name: "gate", head_sha: pull.head });
  const good = github.traffic.at(-1)!;
  const judge = (change: Partial<Exchange>) =>
    schemaViolations({ traffic: [{ ...good, ...change }], webhooks: [] }).join("\n");
  const request = { name: "gate", head_sha: pull.head };

  expect(judge({})).toBe("");
  expect(judge({ requestBody: { ...request, conclussion: "success" } })).toMatch("unknown request field conclussion");
  expect(judge({ requestBody: { ...request, conclusion: "green" } })).toMatch("request/conclusion must be equal");
  expect(judge({ requestBody: { ...request, started_at: "today" } })).toMatch('must match format "date-time"');
  expect(judge({ requestBody: { name: "gate" } })).toMatch("required property 'head_sha'");
  expect(judge({ requestBody: undefined })).toMatch("request has no body");
  expect(judge({ query: { perpage: "1" } })).toMatch("unknown query parameter perpage");
  expect(judge({ responseBody: { id: 1 } })).toMatch("response 201 must have required property");
  expect(judge({ responseBody: { ...(good.responseBody as object), app: { id: 1 } } })).toMatch("response 201/app");
  expect(judge({ status: 200 })).toMatch("response 200 is not documented");
  expect(judge({ route: "/repos/{owner}/{repo}/statuses/{sha}" })).toMatch("unknown operation");
  expect(judge({ status: 201, responseBody: "garbage", injected: true })).toBe("");
  expect(judge({ requestBody: {}, injected: true })).toMatch("required property");

  const opened = github.webhooks.at(-1)!;
  const webhooks = [
    { ...opened, payload: { ...opened.payload, pull_request: { number: 1 } } },
    { ...opened, action: "labeled" },
  ];
  expect(schemaViolations({ traffic: [], webhooks })).toEqual([
    expect.stringContaining("webhook pull_request.opened/pull_request must have required property"),
    "unknown webhook pull_request.labeled",
  ]);
});
