import { expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { oneLine, queriesInSource } from "../../../scripts/github-queries.mjs";
import { Api } from "../../../src/server/github/client/api.ts";
import { EVENTS, readEvent, type EventName } from "../../../src/server/webhooks/events.ts";
import { extracted, schemaViolations } from "../../support/github-schemas.ts";
import { callEverything } from "./every-call.ts";
import { departures, QUERIES } from "./published.ts";
import { githubSources } from "./sources.ts";

/** Where Planlock knowingly asks more of GitHub than its schemas promise, and why that is sound. */
const ACCEPTED: [departure: RegExp, reason: string][] = [
  [/ GET \/apps?\S*: (all is null|slug is absent)/, "The schema of an App is shared with fields that may name none."],
  [/ GraphQL: repository(.pullRequest)? is null/, "That comes with `errors`, for which Octokit throws."],
  [/bot-requesters.ts GraphQL: .*\.type is not published/, "It is optional, for the accounts that REST gives."],
  [
    /^webhook .*: (all as object: )?installation( is (absent|not published))?$/,
    "The schemas also serve repositories' hooks. An App's always has it.",
  ],
  [/^webhook merge_group.*: repository is absent/, "A merge queue is always a repository's."],
  [/^webhook push: repository.owner is null/, "Nobody can push to a repository that has no owner."],
  [/^webhook (push|status): action is not published/, "It is optional, for the events that have one."],
  [/^webhook pull_request.(?!synchronize).*: before is not published/, "It is optional, for `synchronize`."],
];

function unaccepted(found: string[], subjects: RegExp): string[] {
  const stale = ACCEPTED.filter(
    ([pattern]) => subjects.test(pattern.source) && !found.some((each) => pattern.test(each)),
  );
  return [
    ...new Set(found.filter((each) => !ACCEPTED.some(([pattern]) => pattern.test(each)))),
    ...stale.map(([pattern]) => `no longer needed: ${pattern.source}`),
  ];
}

test("every GraphQL query has been validated against GitHub's schema (scripts/extract-github-queries.mjs)", () => {
  expect(queriesInSource()).toEqual(Object.keys(QUERIES));
});

test("every request in src/server/github reads only published fields, and takes every form of them", async () => {
  const calls = new Map<string, { file: string; request: string; schema: z.ZodType }>();
  for (const method of ["call", "pages", "query"] as const) {
    const original: (...all: any[]) => any = Api.prototype[method];
    const spy = vi.spyOn(Api.prototype, method).mockImplementation(function (this: Api, ...all: any[]) {
      const [site = "", file = ""] =
        /src\/server\/github\/(?!client\/api\.)([\w/-]+)\.[jt]s:\d+:\d+/.exec(new Error().stack!) ?? [];
      calls.set(site, { file: `${file}.ts`, request: all[0], schema: all[2] });
      return original.apply(this, all);
    });
    onTestFinished(() => spy.mockRestore());
  }
  const github = await callEverything();

  const missed = [...githubSources()].flatMap(([file, text]) => {
    const written = text.match(/(?<!this)\.(call|list|pages|query)\(/g)?.length ?? 0;
    const made = [...calls.values()].filter((call) => call.file === file).length;
    return made === written ? [] : `${file} has ${written} requests, and every-call.ts makes ${made}`;
  });
  expect(missed).toEqual([]);
  expect(calls.size).toBeGreaterThan(40);
  expect([...github.violations, ...schemaViolations(github)]).toEqual([]);

  const found = [...calls.values()].flatMap(({ file, request, schema }) => {
    const operation = extracted.operations[request];
    const answers = operation
      ? Object.entries(operation.responses).flatMap(([status, body]) => (status.startsWith("2") ? (body ?? []) : []))
      : [QUERIES[oneLine(request)]!];
    const subject = `${file} ${operation ? request.replace("/repos/{owner}/{repo}", "REPO") : "GraphQL"}`;
    // Only the schema of a single pull request names its two states.
    const fixed = { "[].state": "open" };
    return answers
      .flatMap((answer) => departures(answer, (value) => schema.parse(value), fixed))
      .map((each) => `${subject}: ${each}`);
  });
  expect(unaccepted(found, /^(?!\^webhook)/)).toEqual([]);
});

test("every webhook is read by its published fields, in every form of them", () => {
  const webhooks = { ...extracted.webhooks, ...extracted.unsentWebhooks };
  const names = Object.keys(webhooks);
  expect(new Set(names.map((name) => name.split(".")[0]))).toEqual(new Set(EVENTS));
  const found = names.flatMap((name) => {
    const read = (payload: unknown) => readEvent(name.split(".")[0] as EventName, "guid", payload);
    const fixed = { "comment.body": "/plan", ref: "refs/heads/main" };
    return departures(webhooks[name]!, read, fixed).map((each) => `webhook ${name}: ${each}`);
  });
  expect(unaccepted(found, /^\^webhook/)).toEqual([]);
});

test("the comparison finds a misspelt field, a null, a gap, another type and a further value", () => {
  const pull = extracted.operations["GET /repos/{owner}/{repo}/pulls/{pull_number}"]!.responses[200]!;
  const judge = (shape: z.ZodRawShape) => departures(pull, (value) => z.object(shape).parse(value));
  expect(judge({ merged_at: z.string().nullable(), head: z.object({ sha: z.string() }) })).toEqual([]);
  expect(judge({ head: z.object({ shar: z.string().optional() }) })).toEqual(["head.shar is not published"]);
  expect(judge({ merged_at: z.string() })).toEqual(["merged_at is null"]);
  expect(judge({ draft: z.boolean() })).toEqual(["draft is absent"]);
  expect(judge({ number: z.string() })).toEqual(["all as object: number"]);
  expect(judge({ state: z.enum(["open"]) })).toEqual(["state is closed"]);
  expect(judge({ labels: z.array(z.object({ description: z.string() })) })).toEqual(["labels[].description is null"]);
});
