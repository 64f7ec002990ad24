import { once } from "node:events";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, expect, test, vi } from "vitest";
import { approved, checks, command, newRepository, resource, summary, useInstallation } from "../support/scenario.ts";

const health = { status: 503, asked: 0 };
const service = createServer((_, response) => {
  health.asked += 1;
  response.writeHead(health.status).end();
});
await once(service.listen(0, "127.0.0.1"), "listening");
afterAll(() => service.close());
const host = `127.0.0.1:${service.address().port}`;

const it = useInstallation({ env: { PLANLOCK_LEASE_SECONDS: "6" }, operator: { probe_hosts: [host] } });

test("/cancel stops a probe that is retrying, until /probe", async () => {
  const e = await newRepository(it);
  await e.repo.commit("main", {
    ...e.stack("a", resource("one")),
    "planlock.yml": `stacks: [{path: a, probes: [{url: "http://${host}/", retries: 30, interval: 2s}]}]\n`,
  });
  const pull = await e.open(e.stack("a", resource("two")));
  await approved(pull);
  await pull.comment("author", "/apply");
  await vi.waitFor(() => expect(health.asked).toBeGreaterThan(1), { timeout: 60_000 });

  const answer = await command(pull, "author", "/cancel");
  // The worker hears of it at its next heartbeat.
  await vi.waitFor(
    async () => {
      const before = health.asked;
      await sleep(2500);
      expect(health.asked).toBe(before);
    },
    { timeout: 20_000 },
  );
  expect(answer).toContain("Cancelled 1 run.");
  await checks(pull, "success", "failure");
  expect(await summary(pull, "Its probes were cancelled")).toContain("`/probe`");

  health.status = 200;
  await command(pull, "author", "/probe");
  await checks(pull, "success", "success");
});
