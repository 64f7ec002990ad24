import { expect, test } from "vitest";
import { requestedWait } from "../../../../src/server/github/client/failures.ts";

const NOW = 1_000_000;
const failure = (status, headers, message = "Forbidden") =>
  Object.assign(new Error(message), { status, response: { headers } });
const exhausted = { "x-ratelimit-remaining": "0", "x-ratelimit-reset": "1300" };

test.each([
  ["retry-after, before anything else", failure(403, { "retry-after": "7", ...exhausted }), 7000],
  ["retry-after on a 503", failure(503, { "retry-after": "2" }), 2000],
  ["the reset of an exhausted limit", failure(403, exhausted), 301_000],
  ["a minute for a bare 429", failure(429, {}), 60_000],
  [
    "a minute for a secondary limit",
    failure(403, { "x-ratelimit-remaining": "40" }, "You have exceeded a secondary rate limit"),
    60_000,
  ],
  [
    "the reset of GraphQL's limit",
    Object.assign(new Error("Limited"), {
      errors: [{ type: "RATE_LIMITED" }],
      headers: exhausted,
      response: { data: null },
    }),
    301_000,
  ],
  [
    "a minute for GraphQL's other name for it",
    Object.assign(new Error("Limited"), { errors: [{ type: "RATE_LIMIT" }] }),
    60_000,
  ],
  ["nothing for a missing permission", failure(403, { "x-ratelimit-remaining": "40" }), undefined],
  ["nothing for a 502", failure(502, exhausted), undefined],
])("waits for %s", (_, error, waitMs) => {
  expect(requestedWait(error, NOW)?.ms).toBe(waitMs);
});

test("only a secondary limit's pause grows", () => {
  const grows = (...given) => requestedWait(failure(...given), NOW).growing;
  expect([grows(403, { "retry-after": "7" }), grows(429, {})]).toEqual([true, true]);
  expect([grows(403, exhausted), grows(503, { "retry-after": "7" })]).toEqual([false, false]);
});
