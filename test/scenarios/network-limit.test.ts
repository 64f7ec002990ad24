import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { answer, approved, checks, newRepository, resource, summary, useInstallation } from "../support/scenario.ts";

const it = useInstallation({ workers: 0, database: "postgres", misbehaves: false });

async function site(handler) {
  const server = createServer(handler);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return server.address().port;
}

test("a run reaches neither Redis, the database nor a denied listener, by name or by a redirect, and all else as before", async () => {
  const seen = { denied: 0, redirecting: 0 };
  const denied = await site((_, response) => ((seen.denied += 1), response.end()));
  const open = await site((_, response) => {
    seen.redirecting += 1;
    response.writeHead(302, { location: `http://localhost:${denied}/` }).end();
  });
  await writeFile(it.shared.PLANLOCK_CONFIG, JSON.stringify({ network: { deny: [`127.0.0.1:${denied}`] } }));
  await it.addWorker();

  const e = await newRepository(it);
  const redirected = await e.open(
    e.stack(
      "a",
      `data "terraform_remote_state" "x" {\nbackend = "http"\nconfig = { address = "http://127.0.0.1:${open}/", retry_max = 0 }\n}`,
    ),
  );
  await checks(redirected, "failure", "failure");
  expect(seen).toEqual({ denied: 0, redirecting: 1 });

  const ports = { redis: new URL(it.shared.REDIS_URL).port, database: new URL(it.databaseUrl).port, denied, open };
  const tries = Object.entries(ports).map(
    ([name, port]) => `(: 3<>/dev/tcp/localhost/${port}) 2>/dev/null; echo \\"<${name} $?>\\"`,
  );
  const provisioner = `provisioner "local-exec" {\ninterpreter = ["bash", "-c"]\ncommand = "${tries.join("; ")}"\n}`;
  const pull = await e.open(e.stack("b", resource("x", provisioner)));
  await approved(pull);
  await summary(pull, "Ready to apply");
  expect(await answer(pull, await pull.comment("author", "/apply"))).toContain("Applied 1 stack");
  const { runId } = (await e.audit()).find(({ kind }) => kind === "applied");
  const { stdout } = await it.cli(["logs", runId]);
  expect(stdout.match(/<\w+ \d>/g)).toEqual(["<redis 1>", "<database 1>", "<denied 1>", "<open 0>"]);
});
