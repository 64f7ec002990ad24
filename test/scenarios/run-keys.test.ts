import { randomBytes, randomUUID } from "node:crypto";
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { deriveKey } from "../../src/config/environment/keyring.ts";
import { sealNote } from "../../src/protocol/artifacts/apply-note.ts";
import { REQUEST_HEADER } from "../../src/protocol/artifacts/blob-requests.ts";
import { bundleContext } from "../../src/protocol/artifacts/bundles.ts";
import { LiveLogs } from "../../src/protocol/artifacts/live-logs.ts";
import { sealParcel } from "../../src/protocol/artifacts/parcel.ts";
import { diffContext, fileContext, sealFiles } from "../../src/protocol/artifacts/run-files.ts";
import { bundleKeys, keyringOf, openingKeys } from "../../src/protocol/artifacts/run-keys.ts";
import { unseal } from "../../src/protocol/artifacts/seal.ts";
import { RUNS_PATH } from "../../src/protocol/runs/messages.ts";
import { sealValue, unsealValue } from "../../src/protocol/runs/sealed-values.ts";
import {
  answer,
  approved,
  createApplyGate,
  newRepository,
  planIdOf,
  resource,
  until,
  useInstallation,
  value,
} from "../support/scenario.ts";

const it = useInstallation({ misbehaves: false });

const recordOf = (e, pull) => it.store.records.record({ kind: "pull", repositoryId: e.repo.id, number: pull.number });
const ticketOf = (e, pull, runId) => ({ v: 1, subject: `${e.repo.id}:pull:${pull.number}`, runId });

/** The record that the worker has left in the directory of a running apply. */
async function noteOf(runId: string) {
  for (const name of (await readdir("/tmp")).filter((each) => each.startsWith("planlock-"))) {
    const record = await readFile(join("/tmp", name, "control/record"), "utf8").catch(() => "");
    if (record.includes(runId)) return JSON.parse(record).note;
  }
  throw new Error("The apply has no directory.");
}

test("a worker with its token, its own claim and Redis can neither open nor replace anything of another run", async () => {
  const [master] = it.shared.PLANLOCK_KEY.split(",").map((key) => Buffer.from(key, "hex"));
  const [e, gate] = [await newRepository(it), await createApplyGate("slow")];
  onTestFinished(() => gate.open());
  await e.deploy(e.stack("network", 'output "id" {\n  value = "canary"\n}\n'));
  const waiting = await e.open({
    "planlock.yml": "stacks:\n  - path: a\n    inputs: {id: {from: network, output: id}}\n",
    ...e.stack("a", 'variable "id" {}', resource("x", "input = var.id")),
  });
  const applying = await e.open(e.stack("b", gate.code));
  const own = await newRepository(it, { "planlock.yml": "pool: own\n" });
  const pull = await own.open(own.stack("a", value("x", 1)));
  await Promise.all([approved(waiting), approved(applying)]);
  const comment = await applying.comment("author", "/apply");
  await gate.entered();
  const planId = planIdOf(waiting, "a");
  const applyId = (await recordOf(e, applying)).runs[0].id;
  await until("its lines are in Redis", () => it.redis.exists(`planlock:live-log:${applyId}`));

  const token = await it.newToken("own");
  async function ask(method: string, path: string, about: object, body?: Buffer | string, bearer = token) {
    const headers = { authorization: `Bearer ${bearer}`, [REQUEST_HEADER]: JSON.stringify(about) };
    const response = await fetch(`${it.urls[0]}${RUNS_PATH}/${path}`, { method, headers, body });
    return { status: response.status, ...(await response.json().catch(() => ({}))) };
  }
  const post = (step: string, body: object) => ask("POST", step, {}, JSON.stringify(body));
  const { id } = await until("its plan is queued", async () =>
    (await recordOf(own, pull)).runs.find(({ task }) => task.kind === "plan"),
  );
  const asked = { ticket: ticketOf(own, pull, id), lease: randomBytes(16).toString("hex"), protocol: 2 };
  const claim = await post("claim", asked);
  const lease = { ...asked, receipt: claim.receipt };
  const keys = keyringOf(claim.storage.keys, "run");

  // What it is given.
  const given = JSON.stringify([token, claim, it.workers[0].env]);
  for (const secret of [master, deriveKey(master, "storage"), deriveKey(master, "run-keys")])
    for (const encoding of ["hex", "base64"]) expect(given).not.toContain(secret.toString(encoding));

  // Even with a copy of what is stored, its keys open none of it. The server's do, so the contexts are right.
  const granted = Object.values(claim.storage.keys[0]).map((hex) => Buffer.from(hex, "hex"));
  const everyKey = granted.flatMap((key) => [key, { storage: key }]);
  const storedOfPlan = () =>
    it.database.sql.selectFrom("blobs").select(["kind", "data"]).where("id", "=", planId).orderBy("kind").execute();
  const before = await storedOfPlan();
  const record = await recordOf(e, waiting);
  const state = Object.keys(record.entries).find((each) => record.entries[each].plan?.id === planId);
  const contexts = {
    bundle: bundleContext({ repositoryId: e.repo.id, state, planId }),
    diff: diffContext(e.repo.id, planId),
    log: fileContext({ kind: "log", id: planId }),
  };
  const [[hash, output]] = Object.entries(record.values);
  async function openedBy(ring): Promise<string[]> {
    const files = before.filter(({ kind, data }) => unseal(ring, contexts[kind], Buffer.from(data)) !== undefined);
    const live = await new LiveLogs(it.redis, () => ring).read(applyId, 0);
    return [
      ...files.map(({ kind }) => kind),
      ...(live === "unreadable" ? [] : ["live log"]),
      ...(unsealValue(output, hash, { keys: ring, repositoryId: e.repo.id }) === undefined ? [] : ["output"]),
    ];
  }
  const ofServer = [planId, applyId].flatMap((run) => [...openingKeys([master], run), ...bundleKeys([master], run)]);
  expect(await openedBy(ofServer)).toEqual(["bundle", "diff", "log", "live log", "output"]);
  expect(await openedBy(everyKey)).toEqual([]);

  // No route gives it another run's, or takes another run's from it.
  const what = () => ({ upload: randomUUID(), position: 0, last: true });
  const tickets = [lease.ticket, ticketOf(e, waiting, planId), ticketOf(e, applying, applyId)];
  for (const ticket of tickets) {
    const about = { lease: { ...lease, ticket }, what: what() };
    expect((await ask("GET", `blobs/bundle/${planId}`, about)).status).toBe(409);
    expect((await ask("PUT", `blobs/bundle/${planId}`, about, "forged")).status).toBe(409);
    for (const kind of ["log", "diff", "errored-state"]) {
      expect((await ask("GET", `blobs/${kind}/${planId}`, about)).status).toBe(404);
      expect((await ask("PUT", `blobs/${kind}/${planId}`, about, "forged")).status).toBe(404);
    }
  }
  const forged = Buffer.from("forged");
  const plain = { log: forged, erroredState: forged, diff: { repositoryId: e.repo.id, compressed: forged } };
  const files = await sealFiles(keys, planId, plain);
  const outcome = { kind: "failed", problems: [{ summary: "It was made up.", remedy: "" }] };
  for (const ticket of tickets.slice(1)) {
    expect((await post("result", { ...lease, ticket, outcome, files })).stored).toBeUndefined();
    const report = { ...lease, ticket, outcome };
    const send = ({ name, sealed }) => ask("PUT", `blobs/parcel/${name}`, { lease, what: what() }, sealed);
    expect(await send(sealParcel(keys, { runId: ticket.runId, report, files }))).toMatchObject({ kind: "unreadable" });
    expect(await send(sealParcel(keys, { runId: id, report, files }))).toMatchObject({ reported: false });
  }
  expect(await storedOfPlan()).toEqual(before);

  // An apply's note gives its keys to its own pool alone, and cannot be made up.
  const open = async (note, bearer?) => (await ask("PUT", "blobs/apply-note", {}, JSON.stringify(note), bearer)).kind;
  const real = await noteOf(applyId);
  const madeUp = sealNote(keys, null, { runId: applyId, stackPath: "b", secrets: [], lease });
  const notes = [real, madeUp, { ...madeUp, runId: id }, { sealed: madeUp.sealed }];
  expect(await Promise.all(notes.map((note) => open(note)))).toEqual(notes.map(() => "foreign"));
  expect(await open(real, await it.newToken())).toBe("opened");

  // A value is taken only under its own hash.
  const values = { [hash]: sealValue('"forged"', hash, { keys, repositoryId: own.repo.id }) };
  await post("result", { ...lease, outcome: { kind: "read", outputs: {}, values } });
  expect(await recordOf(own, pull)).toMatchObject({ runs: [{ setback: expect.stringContaining("be opened") }] });

  gate.open();
  expect(await answer(applying, comment)).toContain("Applied 1 stack");
  expect((await it.cli(["logs", applyId])).stdout).not.toContain("forged");
});

test("an unsaved state outlasts its worker, that worker's token and the rotation of PLANLOCK_KEY", async () => {
  const [e, gate] = [await newRepository(it), await createApplyGate("canary")];
  const pull = await e.open(e.stack("a", gate.code));
  await approved(pull);
  const comment = await pull.comment("author", "/apply");
  await gate.entered();
  const [[server], [worker]] = [it.servers, it.workers];
  await server.end();
  it.states.failWrites = true;
  gate.open();
  await worker.end();
  it.states.failWrites = false;
  const outbox = join(it.directory, "worker-0/outbox");
  const [name] = await readdir(outbox);
  expect(await readFile(join(outbox, name), "latin1")).not.toMatch(/canary|apply-failed/);

  server.env.PLANLOCK_KEY = `${randomBytes(32).toString("hex")},${it.shared.PLANLOCK_KEY}`;
  await server.start();
  await until("the server is ready", async () => (await fetch(`${it.urls[0]}/readyz`)).ok);
  await it.cli(["worker-token", "--revoke", worker.env.PLANLOCK_WORKER_TOKEN]);
  worker.env.PLANLOCK_WORKER_TOKEN = await it.newToken();
  await worker.start();
  const [, runId] = /planlock errored-state (\w+)/.exec(await answer(pull, comment));
  const file = join(it.directory, "errored.tfstate");
  await it.cli(["errored-state", runId, file]);
  expect(JSON.parse(await readFile(file, "utf8")).resources).toMatchObject([{ name: "canary" }]);
  await until("the outbox is empty", async () => (await readdir(outbox)).length === 0);
});
