import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { appGrants } from "../../../dist/src/config/manifest.js";
import { startStateServer } from "../../../dist/src/demo/state-server.js";
import { startStandIn } from "../../../dist/test/support/github/stand-in.js";
import { CLI, freePort, Program, until } from "../../support/installation.mjs";
import { applied, approved, command, planIdOf, summary } from "../../support/people.mjs";
import { newRepository, value } from "../../support/repository.mjs";

/** Ctrl-C, `git pull`, `npm start`, with the same settings and no other step. */
export async function upgradeSingleMachine(earlierCli, say) {
  const directory = await mkdtemp(join(tmpdir(), "planlock-start-"));
  const github = await startStandIn({ directory: join(directory, "github"), ...appGrants() });
  const [states, port] = [await startStateServer(), await freePort()];
  await writeFile(join(directory, "operator.yml"), process.platform === "linux" ? "" : "sandbox: none\n");
  const env = {
    PATH: process.env.PATH,
    NODE_OPTIONS: process.env.NODE_OPTIONS,
    ...github.environment,
    HOST: "127.0.0.1",
    PORT: String(port),
    PLANLOCK_URL: `http://127.0.0.1:${port}`,
    PLANLOCK_CONFIG: join(directory, "operator.yml"),
    PLANLOCK_KEY: randomBytes(32).toString("hex"),
    PLANLOCK_DATA_DIR: join(directory, "data"),
  };
  const planlock = new Program(["start"], env, "is taking runs", [earlierCli]);
  github.webhookUrls = [`${env.PLANLOCK_URL}/api/github/webhooks`];
  try {
    await planlock.start();
    const e = await newRepository({ github, states });
    const holder = await e.open(e.stack("held", value("x", 1)));
    await applied(holder);
    const pull = await e.open(e.stack("a", value("x", 1)));
    await approved(pull);
    const planId = planIdOf(pull, "a");
    assert.equal(await planlock.end("SIGINT"), 0);
    say("Before: one pull request holds a state, and one is approved.");

    planlock.command = [CLI];
    await planlock.start();
    await until("the server is ready", async () => (await fetch(`${env.PLANLOCK_URL}/readyz`)).ok);
    assert.match(await command(pull, "author", `/apply --plan ${planId}`), /Applied 1 stack/);
    await summary(await e.open(e.stack("held", value("x", "rival"))), `Preview, waiting for #${holder.number}`);
    assert.equal(await planlock.end("SIGINT"), 0);
    await planlock.start();
    await execa(process.execPath, [CLI, "audit", "verify"], { env, extendEnv: false });
    assert.equal(planlock.output.match(/records are imported into/g)?.length, 1);
    say("After: imported once, the old plan was applied on its old approval, and the hold and the audit log stood.");
  } catch (error) {
    console.error(planlock.output.slice(-4000));
    throw error;
  } finally {
    await planlock.end();
    await Promise.all([github.stop(), states.stop()]);
    await rm(directory, { recursive: true, force: true });
  }
}
