import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratch } from "../support/bench.ts";
import { worker } from "./resolve.ts";

const environment = { ONE: "value-1", TWO: "value-2", THREE: "value-3" };

test("each phase gets its own, and an apply the plan's values of what is not ephemeral", async () => {
  const { resolve } = worker(
    {
      reader: { ref: "env:ONE", phases: ["plan"] },
      writer: { ref: "env:TWO", phases: ["apply"] },
      shared: "env:THREE",
    },
    environment,
  );
  const settings = {
    env: { KEY: "overridden", BOTH: "shared" },
    planEnv: { KEY: "reader" },
    applyEnv: { KEY: "writer" },
    secretVars: { stored: "reader", ephemeral: "shared" },
  };
  expect(await resolve(settings)).toEqual({
    ok: true,
    value: {
      environment: { KEY: "value-1", BOTH: "value-3" },
      variables: { stored: "value-1", ephemeral: "value-3" },
      values: ["value-1", "value-3"],
    },
  });
  expect(await resolve(settings, { phase: "apply", planned: { stored: "value-0" } })).toEqual({
    ok: true,
    value: {
      environment: { KEY: "value-2", BOTH: "value-3" },
      variables: { stored: "value-0", ephemeral: "value-3" },
      values: ["value-2", "value-3", "value-0"],
    },
  });
  expect((await resolve(settings, { phase: "apply", planned: { ephemeral: "value-0" } })).ok).toBe(false);
});

test.each([
  [{ repos: ["acme/infra"], stacks: ["live/**"] }, true],
  [{ stacks: ["!live/**", "live/app"] }, true],
  [{ repos: ["acme/infra-2", "other/*"] }, false],
  [{ stacks: ["live"] }, false],
  [{ stacks: ["**", "!live/**"] }, false],
  [{ stacks: ["!other"] }, false],
  [{ stacks: [] }, false],
  [{ phases: ["apply" as const] }, false],
])("a grant of %j: %s, and a refusal reads as for no such secret", async (grant, granted) => {
  const missing = await worker({}).resolve({ env: { A: "key" } });
  const result = await worker({ key: { ref: "env:ONE", ...grant } }, environment).resolve({ env: { A: "key" } });
  expect(missing).toMatchObject({
    problems: [{ summary: "No secret named `key` is granted to the plan of `live/app`." }],
  });
  expect(result).toEqual(granted ? expect.objectContaining({ ok: true }) : missing);
});

test.each([
  [["live/app"], true],
  [["live/**@prod*"], true],
  [["live/app@dev"], false],
  [["live/app", "!**@prod"], false],
  [["live/*prod"], false],
])("a grant to %j covers `live/app@prod`: %s", async (stacks, granted) => {
  const { resolve } = worker({ key: { ref: "env:ONE", stacks } }, environment);
  expect(await resolve({ env: { A: "key" } }, { target: "prod" })).toMatchObject(
    granted ? { ok: true } : { problems: [{ summary: expect.stringContaining("`live/app@prod`") }] },
  );
});

test("the default grant covers a stack at the root", async () => {
  const { resolve } = worker({ key: "env:ONE" }, environment);
  expect((await resolve({ env: { A: "key" } }, { path: "." })).ok).toBe(true);
});

test("a file is read afresh, as editors save it", async () => {
  const file = join(await scratch(), "secret");
  const { read } = worker({ key: `file:${file}` });
  const cases: [string | Buffer, string][] = [
    ["one\n", "one"],
    ["\uFEFF two \r\n", " two "],
    ["a\nb\n\n", "a\nb\n"],
    [Buffer.from("\uFEFFthré\r\n", "utf16le"), "thré"],
    [`${"x".repeat(65_536)}\n`, "x".repeat(65_536)],
    ["x".repeat(65_537), "The secret `key` is larger than 64 KiB."],
    ["x".repeat(500_000), "The secret `key` is larger than 64 KiB."],
    ["\n", "The secret `key` is empty."],
    ["a\0b\0", "The secret `key` holds a NUL character, which no variable can."],
    [Buffer.from([0x61, 0xc3, 0x28]), "The secret `key` is in a file that is not text."],
  ];
  for (const [contents, expected] of cases) {
    await writeFile(file, contents);
    expect(await read("key")).toBe(expected);
  }
});

test("all faults are reported at once, by name alone", async () => {
  const directory = await scratch();
  const refs = {
    a: "env:CANARY",
    b: "env:CANARY_EMPTY",
    c: `file:${directory}/canary`,
    d: `file:${directory}`,
    e: "vault:canary/x#canary",
    good: "env:GOOD",
  };
  const result = await worker(refs, { CANARY_EMPTY: "", GOOD: "canary" }).resolve({
    env: { A: "a", AGAIN: "a", B: "b", C: "c", GOOD: "good" },
    secretVars: { d: "d", e: "e", f: "constructor" },
  });
  expect(result.ok ? [] : result.problems.map(({ summary }) => summary)).toEqual([
    "The secret `a` is not set on this worker.",
    "The secret `b` is empty.",
    "The secret `c` is in a file that is missing on this worker, or that it may not read.",
    "The secret `d` is not in a regular file.",
    "The secret `e` is in Vault, and on this worker `VAULT_ADDR` is not set.",
    "No secret named `constructor` is granted to the plan of `live/app`.",
  ]);
  expect(JSON.stringify(result)).not.toMatch(/canary/i);
});
