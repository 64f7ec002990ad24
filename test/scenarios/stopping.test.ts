import { once } from "node:events";
import { Agent, request } from "node:http";
import { expect, test } from "vitest";
import { until, useInstallation } from "../support/scenario.ts";

const it = useInstallation({ workers: 0 });

test("a stopping server answers the request in hand, and takes no other on its connection", async () => {
  const [url] = it.urls;
  const agent = new Agent({ keepAlive: true, maxSockets: 1 });
  const headers = {
    expect: "100-continue",
    "content-type": "application/json",
    "content-length": 2,
    "x-github-event": "ping",
    "x-github-delivery": "1",
    "x-hub-signature-256": "sha256=0",
  };
  const inHand = request(`${url}/api/github/webhooks`, { method: "POST", agent, headers });
  await once(inHand, "continue");
  const ended = it.servers[0].end("SIGTERM");
  await until("it stops listening", () =>
    fetch(`${url}/healthz`).then(
      () => false,
      () => true,
    ),
  );
  const [response] = await once(inHand.end("{}"), "response");
  await once(response.resume(), "end");
  expect(response.statusCode).toBe(401);

  await expect(once(request(`${url}/healthz`, { agent }).end(), "response")).rejects.toThrow(/ECONN|hang up/);
  expect(await ended).toBe(0);
});
