import { once } from "node:events";
import { connect, createServer } from "node:net";
import { pipeline } from "node:stream";

/** Gives each connection to the next server that takes it, so that one server's death cuts no worker off. */
export async function startBalancer(urls) {
  let turn = 0;
  async function pass(client) {
    const first = turn++;
    for (const offset of urls.keys()) {
      const { hostname, port } = new URL(urls[(first + offset) % urls.length]);
      const upstream = connect({ port: Number(port), host: hostname, noDelay: true });
      if (await once(upstream, "connect").catch(() => false)) return pipeline(client, upstream, client, () => {});
    }
    return client.destroy();
  }
  const server = createServer({ noDelay: true }, (client) => void pass(client.on("error", () => {})));
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${server.address().port}`;
}
