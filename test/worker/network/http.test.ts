import { once } from "node:events";
import { createServer, globalAgent } from "node:http";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test, vi } from "vitest";
import { send } from "../../../worker/network/http.ts";

test.each([true, false])("a request to loopback avoids Node's global agent, with direct: %s", async (direct) => {
  const server = createServer((_, response) => response.end("origin")).listen(0, "127.0.0.1");
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, "listening");
  const throughGlobal = vi.spyOn(globalAgent, "addRequest");
  const url = new URL(`http://127.0.0.1:${server.address().port}`);
  expect(await text(await send(url, { headers: {}, signal: new AbortController().signal, direct }))).toBe("origin");
  expect(throughGlobal).not.toHaveBeenCalled();
});
