import { createHmac, randomUUID } from "node:crypto";
import { Agent, request } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { parentPort, workerData } from "node:worker_threads";

/**
 * A thread that sends webhooks on a timetable, whatever becomes of the earlier ones, and each on a new connection as
 * GitHub does. The time of an answer counts from when its webhook was due, so a stall shows in all that it holds up.
 */

const { url, secret, perSecond, kinds, order } = workerData;
const agent = new Agent({ keepAlive: false });
const signed = kinds.map(({ event, payload }) => {
  const body = Buffer.from(JSON.stringify(payload));
  return { event, body, signature: `sha256=${createHmac("sha256", secret).update(body).digest("hex")}` };
});

function send({ event, body, signature }) {
  const headers = {
    "content-type": "application/json",
    "x-github-event": event,
    "x-github-delivery": randomUUID(),
    "x-hub-signature-256": signature,
  };
  return new Promise((resolve) => {
    request(url, { method: "POST", agent, headers, signal: AbortSignal.timeout(10_000) }, (response) =>
      resolve(response.resume().statusCode),
    )
      .on("error", () => resolve(0))
      .end(body);
  });
}

const answers = [];
const began = performance.now();
for (const [index, kind] of order.entries()) {
  const due = began + (index * 1000) / perSecond;
  if (due > performance.now()) await sleep(due - performance.now());
  answers.push(send(signed[kind]).then((status) => ({ status, ms: performance.now() - due })));
}
parentPort.postMessage(await Promise.all(answers));
