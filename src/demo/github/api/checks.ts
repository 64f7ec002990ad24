import { z } from "zod";
import type { Json } from "../payloads/accounts.ts";
import { checkRunJson } from "../payloads/checks.ts";
import { latestCheckRuns, type CheckRunRecord } from "../records.ts";
import { clientFault, failure, notFound, parsing, type Reply, type RepositoryCall } from "./call.ts";
import { paged } from "./paging.ts";

/** Documented in characters [API checks/create], and reported to count bytes [R github/docs#35252]. */
const MAX_OUTPUT_BYTES = 65_535;
const MAX_RUNS_OF_ONE_NAME = 1000;

const status = z.enum(["queued", "in_progress", "completed"]);
const outputText = z
  .string()
  .refine((text) => Buffer.byteLength(text) <= MAX_OUTPUT_BYTES, `exceeds a maximum bytesize of ${MAX_OUTPUT_BYTES}`);
const output = z.object({ title: z.string().optional(), summary: outputText, text: outputText.optional() });
const button = z.object({ label: z.string().max(20), description: z.string().max(40), identifier: z.string().max(20) });

const changeSchema = z
  .object({
    name: z.string().min(1).optional(),
    external_id: z.string().optional(),
    details_url: z.url().optional(),
    status: status.optional(),
    conclusion: z
      .enum(["success", "failure", "neutral", "skipped", "cancelled", "timed_out", "action_required"])
      .optional(),
    output: output.optional(),
    actions: z.array(button).max(3).optional(),
  })
  .refine((change) => change.status !== "completed" || change.conclusion, "a completed run needs a conclusion");

const createRequest = changeSchema.safeExtend({
  name: z.string().min(1),
  head_sha: z.string(),
  output: output.extend({ title: z.string() }).optional(),
});

const listQuery = z.object({
  check_name: z.string().optional(),
  status: status.optional(),
  filter: z.enum(["latest", "all"]).default("latest"),
  app_id: z.coerce.number().int().optional(),
});

/** Past 1,000 runs of one name in a suite, the oldest goes [API checks/create]. */
export function createCheckRun(call: RepositoryCall): Reply {
  const { site, repository } = call;
  return parsing(createRequest, call.body, (request) => {
    if (!repository.git.find(request.head_sha)) return clientFault(422, `No commit found for SHA: ${request.head_sha}`);
    const suite = repository.checkRuns.filter(({ headSha }) => headSha === request.head_sha);
    const run: CheckRunRecord = {
      id: site.nextId(),
      suiteId: suite[0]?.suiteId ?? site.nextId(),
      headSha: request.head_sha,
      name: request.name,
      startedAt: site.clock.now(),
      status: "queued",
      conclusion: null,
      completedAt: undefined,
      externalId: "",
      detailsUrl: null,
      title: null,
      summary: null,
      text: null,
    };
    const evicted = suite.filter(({ name }) => name === run.name).at(-MAX_RUNS_OF_ONE_NAME);
    if (evicted) repository.checkRuns.splice(repository.checkRuns.indexOf(evicted), 1);
    repository.checkRuns.push(run);
    return { ...write(call, run, request), status: 201 };
  });
}

/** [API checks/update] */
export function updateCheckRun(call: RepositoryCall): Reply {
  const run = call.repository.checkRuns.find(({ id }) => String(id) === call.params.check_run_id);
  return run ? parsing(changeSchema, call.body ?? {}, (change) => write(call, run, change)) : notFound();
}

/** [API checks/list-for-ref]. The order, and the 422 for an unknown commit, are [unverified]. */
export function listCheckRuns(call: RepositoryCall, otherRuns: (sha: string) => Json[] = () => []): Reply {
  const { site, repository } = call;
  const { ref = "" } = call.params;
  const commit = repository.git.find(ref) ?? repository.branches.get(ref.replace(/^heads\//, ""));
  if (!commit) return failure(422, `No commit found for SHA: ${ref}`);
  return parsing(listQuery, call.query, (query) => {
    const latest = latestCheckRuns(repository, commit.sha);
    const runs = repository.checkRuns
      .filter((run) => run.headSha === commit.sha && (query.app_id ?? site.app.id) === site.app.id)
      .filter((run) => query.filter === "all" || latest.get(run.name) === run)
      .filter((run) => (query.check_name ?? run.name) === run.name && (query.status ?? run.status) === run.status)
      .toReversed();
    const all = [...runs.map((run) => checkRunJson(site, repository, run)), ...otherRuns(commit.sha)];
    return paged(call, all, (page) => ({ total_count: all.length, check_runs: page }));
  });
}

/**
 * A completed run keeps its status and its conclusion, and the caller is not told [R Mergifyio/mergify#1989]. Reports
 * differ on whether one conclusion can replace another [R taskcluster/taskcluster#5085], so the stand-in takes the less
 * forgiving side.
 */
function write(call: RepositoryCall, run: CheckRunRecord, change: z.infer<typeof changeSchema>): Reply {
  const { site, repository } = call;
  const wanted = change.conclusion ? "completed" : (change.status ?? run.status);
  const wasCompleted = run.status === "completed";
  const ignored = wasCompleted && (wanted !== "completed" || (change.conclusion ?? run.conclusion) !== run.conclusion);
  if (!wasCompleted) {
    run.status = wanted;
    run.conclusion = change.conclusion ?? null;
    run.completedAt = change.conclusion ? site.clock.now() : undefined;
  }
  run.name = change.name ?? run.name;
  run.externalId = change.external_id ?? run.externalId;
  run.detailsUrl = change.details_url ?? run.detailsUrl;
  run.title = change.output?.title ?? run.title;
  run.summary = change.output?.summary ?? run.summary;
  run.text = change.output?.text ?? run.text;
  return {
    status: 200,
    body: checkRunJson(site, repository, run),
    violation: ignored ? `the completed run ${run.name} cannot become ${change.conclusion ?? wanted}` : undefined,
  };
}
