import { once } from "node:events";
import { chmod, readFile, writeFile } from "node:fs/promises";
import { request } from "node:http";
import { createServer } from "node:https";
import { connect } from "node:net";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { execa } from "execa";
import { freePort, until } from "./installation.mjs";

export const PROXY_PASSWORD = "CANARY.pass-word";

export async function issueCertificates(directory, names) {
  const openssl = (line) => execa("openssl", line.split(" "), { cwd: directory });
  const create = "req -x509 -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
  await openssl(`${create} -subj /CN=authority -keyout ca.key -out ca.pem`);
  const uses = `-addext basicConstraints=CA:FALSE -addext subjectAltName=${names.map((name) => `DNS:${name}`).join(",")}`;
  await openssl(`${create} -subj /CN=site -CA ca.pem -CAkey ca.key ${uses} -keyout site.key -out site.pem`);
  const [key, cert] = await Promise.all(["site.key", "site.pem"].map((name) => readFile(join(directory, name))));
  return { key, cert };
}

/** Tinyproxy, with a hosts file of its own that leads `names` to loopback. It refuses every other name and port. */
async function startTinyproxy(directory, names, sitePort) {
  const program = process.env.PLANLOCK_TEST_TINYPROXY;
  if (!program) throw new Error("This test needs Tinyproxy. Install Debian's tinyproxy-bin, or put it on the PATH.");
  const port = await freePort();
  const files = {
    hosts: `127.0.0.1 ${names.join(" ")}\n`,
    "nsswitch.conf": "hosts: files\n",
    allowed: names.map((name) => `^${name.replaceAll(".", "\\.")}$\n`).join(""),
    "tinyproxy.conf": `Port ${port}\nListen 127.0.0.1\nAllow 127.0.0.1\nTimeout 60\nMaxClients 200\nLogLevel Connect
BasicAuth operator ${PROXY_PASSWORD}\nConnectPort ${sitePort}\nFilter "${directory}/allowed"\nFilterDefaultDeny Yes\n`,
  };
  for (const [name, text] of Object.entries(files)) await writeFile(join(directory, name), text);
  const own = ["hosts", "nsswitch.conf"].flatMap((name) => ["--ro-bind", join(directory, name), `/etc/${name}`]);
  const args = [
    "--die-with-parent",
    "--dev-bind",
    "/",
    "/",
    ...own,
    program,
    "-d",
    "-c",
    `${directory}/tinyproxy.conf`,
  ];
  const child = execa("bwrap", args, { reject: false, all: true, buffer: false });
  let log = "";
  child.all.on("data", (chunk) => (log += chunk));
  await until(
    () => `Tinyproxy listens:\n${log}`,
    () => {
      const socket = connect(port, "127.0.0.1");
      return once(socket, "connect").then(
        () => socket.destroy(),
        () => false,
      );
    },
  );
  return { port, stop: () => (child.kill("SIGKILL"), child) };
}

/**
 * Sites whose names only a real proxy can resolve, with certificates from a private authority. `sites` gives, for each
 * name, the loopback address that serves a path. `seen` lists what arrived, as "NAME METHOD PATH AGENT".
 */
export async function startWalledNetwork(directory, sites) {
  const names = Object.keys(sites);
  const seen = [];
  async function serve(incoming, response) {
    const { method, url, headers } = incoming;
    const name = headers.host.split(":")[0];
    seen.push(`${name} ${method} ${url} ${headers["user-agent"]}`);
    const target = new URL(sites[name](url));
    try {
      const onward = request(target, { method, headers: { ...headers, host: target.host } });
      const [answer] = await once(incoming.pipe(onward), "response");
      let body = await buffer(answer);
      // The stand-in names its own address in the way to an LFS object.
      if (url.endsWith("/objects/batch")) body = String(body).replaceAll(target.origin, `https://${headers.host}`);
      const { "content-length": _, "transfer-encoding": __, ...rest } = answer.headers;
      response.writeHead(answer.statusCode, rest).end(body);
    } catch {
      response.destroy();
    }
  }
  const server = createServer(await issueCertificates(directory, names), (...exchange) => void serve(...exchange));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  const proxy = await startTinyproxy(directory, names, port);
  await chmod(join(directory, "ca.pem"), 0o600);
  return {
    seen,
    host: (name) => `${name}:${port}`,
    proxyUrl: (password = PROXY_PASSWORD) => `http://operator:${password.replace("-", "%2D")}@127.0.0.1:${proxy.port}`,
    authority: join(directory, "ca.pem"),
    async stop() {
      server.close().closeAllConnections();
      await proxy.stop();
    },
  };
}
