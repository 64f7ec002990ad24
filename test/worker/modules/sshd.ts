import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { execa } from "execa";
import { onTestFinished } from "vitest";
import { which } from "../../../src/toolchain/which.ts";
import { scratch, writeFiles } from "../support/bench.ts";

export async function newKey() {
  const file = join(await scratch(), "key");
  await execa("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", file]);
  return { file, secret: await readFile(file, "utf8"), public: await readFile(`${file}.pub`, "utf8") };
}

/** A real sshd for each connection, as the user `git` of a namespace of its own, so the machine needs no account for it. */
export async function startSshd(home: string) {
  const [directory, hostKey, deployKey] = [await scratch(), await newKey(), await newKey()];
  const settings = [`HostKey ${hostKey.file}`, `AuthorizedKeysFile ${deployKey.file}.pub`, "StrictModes no"];
  await writeFiles(directory, {
    passwd: `git:*:1000:1000::${home}:/bin/sh\n`,
    config: [...settings, "AcceptEnv GIT_PROTOCOL", `SetEnv PATH=${process.env.PATH}`, ""].join("\n"),
  });
  const namespace = ["--unshare-user", "--uid", "1000", "--gid", "1000", "--die-with-parent", "--dev-bind", "/", "/"];
  const sshd = [which("sshd", process.env.PATH!)!, "-i", "-e", "-f", join(directory, "config")];
  const server = createServer({ pauseOnConnect: true }, (socket) => {
    const args = [...namespace, "--ro-bind", join(directory, "passwd"), "/etc/passwd", ...sshd];
    const child = spawn("bwrap", args, { stdio: [socket, socket, "ignore"] });
    child.on("exit", () => socket.destroy());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const { port } = server.address() as AddressInfo;
  return {
    url: `ssh://git@127.0.0.1:${port}`,
    key: deployKey.secret,
    knownHosts: `[127.0.0.1]:${port} ${hostKey.public}`,
    hostLine: (key: string) => `[127.0.0.1]:${port} ${key}`,
  };
}
