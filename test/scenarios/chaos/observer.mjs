import { once } from "node:events";
import { createServer } from "node:net";
import { createInterface } from "node:readline";
import { callHome, resource } from "../../support/repository.mjs";

/** Counts what went wrong from outside Planlock: by the applies' own side effects, the states and GitHub. */
export class Observer {
  /** By pull request: `{at, version}` for each approval, and `at` for each `/apply`. */
  approvals = new Map();
  commands = new Map();
  /** By change: its pull request's number. */
  pulls = new Map();
  /** By commit: the change that it holds. */
  heads = new Map();
  wronglyGreen = 0;

  lines = [];
  server = createServer((input) =>
    createInterface({ input })
      .on("line", (line) => this.lines.push(line))
      .on("error", () => {}),
  );

  static async of(project) {
    const observer = Object.assign(new Observer(), { project });
    await once(observer.server.listen(0, "127.0.0.1").unref(), "listening");
    return observer;
  }

  /** Creating it sends one line, which names the plan by the time that it was made. The sleep leaves time for a kill. */
  code(change, stack, version) {
    const line = `${change} ${stack} ${version} \${self.input} $(date +%s)`;
    const body = [
      "input = plantimestamp()",
      `triggers_replace = ${version}`,
      "lifecycle {\n  ignore_changes = [input]\n}",
      callHome(this.server.address().port, `echo ${line} >&3; sleep 1`),
    ];
    return resource(`change_${change}`, body.join("\n"));
  }

  isDeployed({ change, stacks, version }) {
    return stacks.every((stack) => {
      const instance = this.project.state(stack)?.resources.find(({ name }) => name === `change_${change}`)
        ?.instances[0];
      return instance?.attributes.triggers_replace.value === version && instance.status !== "tainted";
    });
  }

  sawCheck({ name, conclusion, headSha }) {
    if (name === "planlock/apply" && conclusion === "success" && !this.isDeployed(this.heads.get(headSha)))
      this.wronglyGreen += 1;
  }

  applies() {
    return this.lines.map((line) => {
      const [change, stack, version, plannedAt, at] = line.split(" ");
      return {
        change: Number(change),
        pull: this.pulls.get(Number(change)),
        stack,
        version: Number(version),
        plannedAt: Date.parse(plannedAt),
        at: Number(at) * 1000,
      };
    });
  }

  repeated() {
    const applies = this.applies();
    return (
      applies.length - new Set(applies.map(({ change, stack, plannedAt }) => `${change} ${stack} ${plannedAt}`)).size
    );
  }

  /** An apply needs an approval of that code, given since the state's previous apply, and a command after its plan. */
  unapproved() {
    const previous = new Map();
    return this.applies().filter(({ change, stack, version, plannedAt, at }) => {
      const since = previous.get(stack) ?? 0;
      previous.set(stack, at);
      const between = (time, from) => time >= from && time < at + 1000;
      const approved = this.approvals
        .get(change)
        .some((approval) => approval.version === version && between(approval.at, since));
      return !approved || !this.commands.get(change).some((time) => between(time, plannedAt));
    }).length;
  }
}
