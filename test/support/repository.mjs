import { once } from "node:events";
import { mkdir, mkdtemp, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { createServer as createSocketServer } from "node:net";
import { dirname, join } from "node:path";
import { execa } from "execa";
import { until } from "./installation.mjs";

export function resource(name, body = "") {
  return `resource "terraform_data" "${name}" {\n${body}\n}\n`;
}

export function value(name, input) {
  return resource(name, `input = ${JSON.stringify(input)}`);
}

/** A new repository, with states of its own and a person in each role. */
export async function newRepository(
  installation,
  files = {},
  name = `infra-${(installation.repositoryCount = (installation.repositoryCount ?? 0) + 1)}`,
) {
  const { github, states } = installation;
  const requiredChecks = ["planlock/plan", "planlock/apply"];
  const repo = await github.createRepository({
    owner: "acme",
    name,
    files: { "README.md": "# infra\n", ...files },
    requiredChecks,
  });
  const roles = { author: "write", reviewer: "write", colleague: "write", maintainer: "maintain", reader: "read" };
  for (const [login, role] of Object.entries(roles)) repo.setRole(login, role);
  let branches = 0;

  const self = {
    repo,
    fullName: `acme/${name}`,
    address: (state) => states.address(`${name}/${state}`),
    backend(state) {
      const lines = ["address", "lock_address", "unlock_address"].map(
        (key) => `    ${key} = "${self.address(state)}"\n`,
      );
      return `terraform {\n  backend "http" {\n${lines.join("")}  }\n}\n`;
    },
    stack: (path, ...blocks) => ({ [`${path}/main.tf`]: [self.backend(path), ...blocks].join("\n") }),
    state: (state) => states.state(`${name}/${state}`),
    locked: (state) => states.locked(`${name}/${state}`),
    /** Each resource's input, by name. */
    deployed: (state) =>
      Object.fromEntries(
        (self.state(state)?.resources ?? []).map((each) => [
          each.name,
          each.instances[0]?.attributes.input?.value ?? null,
        ]),
      ),
    open: (changed, options = {}) => repo.openPull({ branch: `change-${++branches}`, files: changed, ...options }),
    /** What was there before: files on the default branch, whose stacks someone applied by hand. */
    async deploy(existing) {
      await self.applyByHand(existing);
      await repo.commit("main", existing);
    },
    async applyByHand(existing) {
      const directory = await mkdtemp(join(installation.directory, "by-hand-"));
      for (const [path, text] of Object.entries(existing)) {
        await mkdir(join(directory, dirname(path)), { recursive: true });
        await writeFile(join(directory, path), text);
      }
      for (const path of Object.keys(existing).filter((each) => existing[each].includes('backend "http"'))) {
        const tofu = execa({ cwd: join(directory, dirname(path)), env: { PATH: process.env.PATH }, extendEnv: false });
        await tofu("tofu", ["init", "-input=false"]);
        await tofu("tofu", ["apply", "-input=false", "-auto-approve"]);
      }
    },
    async audit() {
      const { stdout } = await installation.cli(["audit", self.fullName, "--json"]);
      return stdout
        .split("\n")
        .filter(Boolean)
        .map((line) => JSON.parse(line));
    },
  };
  return self;
}

/** A provisioner that runs a bash script with a loopback connection as descriptor 3: the one way out of a sandbox. */
export function callHome(port, script) {
  const command = `exec 3<>/dev/tcp/127.0.0.1/${port}; ${script}`;
  return `provisioner "local-exec" {\n  interpreter = ["bash", "-c"]\n  command = "${command}"\n}`;
}

/** A resource whose creation is counted by a side effect of its own, and waits until it is let through. */
export async function createApplyGate(label, more = "") {
  const sockets = [];
  let isOpen = false;
  const server = createSocketServer((socket) => {
    sockets.push(socket.on("error", () => {}).resume());
    if (isOpen) socket.end("go\n");
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return {
    code: resource(label, `${more}\n${callHome(server.address().port, "(read -r go <&3) & wait")}`),
    entries: () => sockets.length,
    /** The waiting is done by a child of the provisioner's shell, whose connection closes when it ends. */
    isOccupied: () => sockets.some((socket) => !socket.destroyed),
    entered: () => until(`an apply reaches ${label}`, () => sockets.length > 0),
    open() {
      isOpen = true;
      for (const socket of sockets) socket.end("go\n");
    },
  };
}

/** A data source that keeps a plan running until it is let through. */
export async function planGate() {
  const waiting = [];
  let isOpen = false;
  const answer = (response) =>
    response.end(JSON.stringify({ version: 4, terraform_version: "1.0.0", serial: 1, lineage: "gate", outputs: {} }));
  const server = createServer((_, response) => (isOpen ? answer(response) : waiting.push(response)))
    .listen(0, "127.0.0.1")
    .unref();
  await once(server, "listening");
  return {
    code: `data "terraform_remote_state" "gate" {\n  backend = "http"\n  config = { address = "http://127.0.0.1:${server.address().port}/" }\n}\n`,
    arrivals: () => waiting.length,
    reached: (count = 1) => until(`${count} plans reach the gate`, () => waiting.length >= count),
    open() {
      isOpen = true;
      for (const response of waiting) answer(response);
    },
  };
}
