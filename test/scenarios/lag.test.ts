import { expect, test } from "vitest";
import {
  answer,
  applied,
  approved,
  checks,
  command,
  conclusions,
  createApplyGate,
  newRepository,
  reconciled,
  requests,
  summary,
  summaryOf,
  until,
  useInstallation,
  value,
} from "../support/scenario.ts";

/** Each test lags by hand, and for as long as it likes, so no result here depends on a time. */
const it = useInstallation({ database: "postgres", misbehaves: false, env: { PLANLOCK_GITHUB_TIMEOUT_SECONDS: "10" } });

/** As if the working data of this scope had expired. */
async function forget(scope) {
  const removal = it.database.sql.deleteFrom("working_data").where("scope", "=", scope);
  expect((await removal.executeTakeFirst()).numDeletedRows).toBeGreaterThan(0);
}
const FOR_GOOD = 100_000;

function lag(routes = /./) {
  it.github.lag = ({ route }) => (routes.test(route) ? FOR_GOOD : 0);
  return () => void (it.github.lag = undefined);
}

function spoilReads(fault) {
  it.github.fault = ({ method, route }) => (method === "GET" && route !== "git" ? fault : undefined);
  return () => void (it.github.fault = undefined);
}

/** Resolves once the server has asked for the route three more times, and so has seen through an answer twice. */
function askedAgain(route) {
  const count = () => requests(it).filter((each) => route.test(each.route)).length;
  const before = count();
  return until(`${route} is read again`, () => count() >= before + 3);
}

async function green(e) {
  await e.repo.commit("main", e.stack("a"));
  const pull = await e.open({ "a/x.tf": value("x", 1) });
  await applied(pull);
  await reconciled(it, e.repo, pull);
  return pull;
}

test.each([
  ["lag", () => lag()],
  ["fail", () => spoilReads({ status: 502 })],
  ["hang", () => spoilReads({ hang: true })],
])("a change to the base takes the green away while all reads %s", async (_, spoil) => {
  const e = await newRepository(it);
  const pull = await green(e);
  const mend = spoil();
  await e.repo.commit("main", { "a/y.tf": value("y", 1) });
  await checks(pull, "pending", "pending", 9000);
  await expect(pull.merge()).rejects.toThrow("planlock/apply is in_progress");
  mend();
  await checks(pull, "success", "action_required");
});

test.each([
  ["write", ({ method, route }) => method !== "GET" && route.includes("check-runs")],
  ["list", ({ method, route }) => method === "GET" && route.includes("check-runs")],
])("a withdrawal whose %s fails is tried again, though all reads fail from then on", async (_, startsOutage) => {
  const e = await newRepository(it);
  const pull = await green(e);
  // The green is so old that the memory of writing it has expired.
  await forget(`written-checks ${e.repo.id} ${pull.head}`);
  it.github.fault = (request) => {
    if (!startsOutage(request)) return undefined;
    spoilReads({ status: 502 });
    return { status: 502 };
  };
  await e.repo.commit("main", { "a/y.tf": value("y", 1) });
  await checks(pull, "pending", "pending", 15_000);
  it.github.fault = undefined;
  await checks(pull, "success", "action_required");
});

test("a retarget takes the green away before GitHub shows it", async () => {
  const e = await newRepository(it);
  await e.repo.commit("feature", e.stack("a", value("x", 1)));
  await e.repo.commit("notes", { "notes.txt": "" }, { from: "feature" });
  const pull = await e.repo.openPull({ branch: "notes", base: "feature" });
  await checks(pull, "success", "success");
  const catchUp = lag();
  await pull.retarget("main");
  await checks(pull, "pending", "pending");
  expect(pull.checks()["planlock/apply"].title).toBe("Waiting for GitHub");
  catchUp();
  await checks(pull, "success", "action_required");
});

test("a new pull request cannot merge on another's green, and a push gets its checks", async () => {
  const e = await newRepository(it);
  await e.repo.commit("feature", e.stack("a", value("x", 1)));
  await e.repo.commit("notes", { "notes.txt": "" }, { from: "feature" });
  const first = await e.repo.openPull({ branch: "notes", base: "feature" });
  await checks(first, "success", "success");
  let catchUp = lag();
  await e.repo.resetBranch("same", first.head);
  const second = await e.repo.openPull({ branch: "same" });
  await checks(second, "pending", "pending");
  catchUp();
  await checks(second, "success", "action_required");

  catchUp = lag();
  await second.push(e.stack("a", value("x", 2)));
  await askedAgain(/\{pull_number\}$/);
  catchUp();
  await checks(second, "success", "action_required");
  await checks(first, "success", "success");
});

test("a command waits for the reviews that came before it, also one whose webhook is late", async () => {
  const e = await newRepository(it);
  const pull = await e.open(e.stack("a", value("x", 1)));
  const review = await approved(pull);
  await summary(pull, "Ready to apply");
  let catchUp = lag(/reviews|graphql/);
  await pull.dismiss(review.id);
  const refused = await pull.comment("author", "/apply");
  await askedAgain(/reviews/);
  catchUp();
  expect(await answer(pull, refused)).toContain("0 of 1 approval");

  catchUp = lag();
  it.github.delivery = ({ event }) => (event === "pull_request_review" ? "drop" : "deliver");
  await pull.review("reviewer", "APPROVED");
  const accepted = await pull.comment("author", "/apply");
  await askedAgain(/reviews/);
  catchUp();
  expect(await answer(pull, accepted)).toContain("Applied 1 stack");
  expect(requests(it).filter(({ route }) => route.endsWith("/reactions"))).toHaveLength(2);
});

test("an accepted apply does not start on reviews that lack an objection", async () => {
  const e = await newRepository(it);
  const [first, second] = [await createApplyGate("first"), await createApplyGate("second")];
  const blocker = await e.open({ ...e.stack("b", first.code), ...e.stack("c", first.code) });
  const pull = await e.open(e.stack("a", second.code));
  for (const each of [blocker, pull]) await approved(each);
  await blocker.comment("author", "/apply");
  await until("both slots are taken", () => first.entries() === 2);
  const comment = await pull.comment("author", "/apply");
  await summary(pull, "Applying");
  await reconciled(it, e.repo, pull);

  const catchUp = lag(/reviews|graphql/);
  await pull.review("colleague", "CHANGES_REQUESTED");
  first.open();
  await until("its apply is claimed", () =>
    /"job":"apply".*"stack":"a"|"stack":"a".*"job":"apply"/.test(
      it.workers[0].output
        .split("\n")
        .filter((line) => line.includes(e.fullName))
        .join("\n"),
    ),
  );
  await askedAgain(/reviews/);
  await askedAgain(/reviews/);
  catchUp();
  expect(await answer(pull, comment)).toContain("`colleague` has requested changes");
  expect(second.entries()).toBe(0);
});

test("a pull request that waited for a merge is planned on top of it, though the push is lost and the tip lags", async () => {
  const e = await newRepository(it);
  const first = await green(e);
  const second = await e.open({ "a/y.tf": value("y", 1) });
  await summary(second, `waiting for #${first.number}`);
  await reconciled(it, e.repo, second);
  const seen: string[] = [];
  it.github.onCheck = (_, run) => run.headSha === second.head && seen.push(`${run.title}`);
  const catchUp = lag(/git\/ref/);
  it.github.delivery = ({ event }) => (event === "push" ? "drop" : "deliver");
  await first.merge();
  await askedAgain(/git\/ref/);
  catchUp();
  await summary(second, /\| `a` \| 1 \| 0 \| 0 \| ⏳ Needs approval/);
  await checks(second, "success", "action_required");
  expect(seen.join()).not.toContain("blocked");
  expect(conclusions(first.checks())).toEqual(["success", "success"]);
});

test("a merged pull request ends green when its push is heard of before its merge", async () => {
  const e = await newRepository(it);
  const pull = await green(e);
  const catchUp = lag(/\{pull_number\}$|graphql/);
  it.github.delivery = ({ action }) => (action === "closed" ? "hold" : "deliver");
  await pull.merge();
  await checks(pull, "pending", "pending");
  catchUp();
  await it.github.releaseWebhooks();
  await summary(pull, "Planlock: Merged\n");
  await checks(pull, "success", "success");
});

test("a merge queue's entry passes though its branch shows late, and stays green once it has landed", async () => {
  const e = await newRepository(it);
  const pull = await green(e);
  let catchUp = lag(/git\/ref/);
  const group = await e.repo.enqueue([pull]);
  await until("the entry passes", () => conclusions(e.repo.checks(group.head)).join() === "success,success");
  catchUp();
  const runs = e.repo.checkRuns(group.head);

  // The base is seen to move, and the queue's branch seems to be there still.
  it.github.lag = ({ path }) => (path.includes("gh-readonly-queue") ? FOR_GOOD : 0);
  it.github.delivery = ({ event, payload }) => (event === "merge_group" || payload.deleted ? "drop" : "deliver");
  await group.merge();
  await summary(pull, "Planlock: Merged\n");
  await until("nothing is left open", async () => (await it.store.watches.watching(e.repo.id)).length === 0);
  expect(e.repo.checkRuns(group.head)).toEqual(runs);
});

test("lists that lack the App's own writes cause no second comment, and leave no check green", async () => {
  const e = await newRepository(it);
  await e.repo.commit("main", e.stack("a"));
  it.github.delivery = () => "hold";
  const pull = await e.open({ "a/x.tf": value("x", 1) });
  it.github.delivery = () => "deliver";
  lag(/comments|check-runs/);
  await it.github.releaseWebhooks();
  await applied(pull);
  await command(pull, "maintainer", "/unlock a");
  await e.repo.commit("main", { "a/y.tf": value("y", 1) });
  await checks(pull, "success", "action_required");
  const posted = requests(it).filter(({ method, route }) => method === "POST" && route.endsWith("/comments"));
  expect(posted).toHaveLength(3);

  const [{ id }] = pull.comments();
  const shown = summaryOf(pull);
  await pull.editComment(id, "Nothing to see.");
  await until("the comment is put right", () => summaryOf(pull) === shown);
  await pull.deleteComment(id);
  await until("the comment is posted again", () => summaryOf(pull) === shown);
});

test("a green whose write landed and then failed is withdrawn, though no list shows it", async () => {
  const e = await newRepository(it);
  await e.repo.commit("main", e.stack("a"));
  const pull = await e.open({ "a/x.tf": value("x", 1) });
  await approved(pull);
  lag(/check-runs/);
  const isGreen = () => conclusions(pull.checks())[1] === "success";
  it.github.fault = ({ method, route }) =>
    method !== "GET" && route.includes("check-runs") && "x" in e.deployed("a")
      ? { status: 502, afterEffect: true }
      : undefined;
  await pull.comment("author", "/apply");
  await until("the check is green", isGreen);
  await e.repo.commit("main", { "a/y.tf": value("y", 1) });
  await until("the check is withdrawn", () => !isGreen());
  it.github.fault = undefined;
  await checks(pull, "success", "action_required");
});

test("the App knows its comments by their author where GitHub does not name the App", async () => {
  const e = await newRepository(it);
  it.github.attributesComments = false;
  const pull = await e.open(e.stack("a", value("x", 1)));
  await checks(pull, "success", "action_required");
  await reconciled(it, e.repo, pull);
  await forget(`written-comments ${e.repo.id} ${pull.number}`);
  await pull.comment("other[bot]", summaryOf(pull));
  await pull.push(e.stack("a", value("x", 1), value("y", 1)));
  await summary(pull, "| `a` | 2 |");
  await reconciled(it, e.repo, pull);
  expect(pull.comments().map(({ login }) => login)).toEqual(["planlock[bot]", "other[bot]"]);
});
