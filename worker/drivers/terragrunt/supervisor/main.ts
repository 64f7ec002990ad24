import { type ChildProcess, spawn } from "node:child_process";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import type { Orders, Reply, Report, Request, Supervisor } from "./protocol.ts";
import { routeCalls } from "./route-calls.ts";

/*
 * The supervisor: a program that is the parent, inside the sandbox, of Terragrunt and of each binary that Terragrunt asks
 * for. It takes the watchdog's interrupt in Terragrunt's place: Terragrunt would pass that on after 15 seconds, and kill
 * the binary after 30. Its one argument is the file that holds its orders.
 *
 * `copyProgram` brings it into the sandbox, so neither it nor what it imports may import a package.
 */

const MAX_KEPT = 64 * 1024;
const MAX_MESSAGES = 5000;

function log(line: string): void {
  try {
    writeFileSync(1, `${line}\n`);
  } catch {
    // A full disk must not end an apply.
  }
}

function eachLine(input: Readable, take: (line: string) => void): void {
  createInterface({ input, crlfDelay: Infinity }).on("line", take);
}

function supervise(orders: Orders): void {
  const report: Report = {
    code: null,
    messages: [],
    printed: "",
    dependencyOutputs: {},
    init: null,
    call: null,
    variables: { flags: [], files: {} },
    refused: null,
  };
  const announced = new Map<string, string>();
  const running = new Set<ChildProcess>();
  let terragrunt: ChildProcess | undefined;
  let stopping = false;
  let interrupted = false;

  /** Waits for any binary, which may be saving a state. */
  function stop(): void {
    stopping = true;
    if (running.size > 0) return;
    terragrunt?.kill("SIGKILL");
    writeFileSync(orders.report, JSON.stringify(report));
    process.exit(0);
  }

  const run: Supervisor["run"] = ({ args, cwd, env }, logged) =>
    new Promise((resolve) => {
      if (stopping) throw new Error("The run is stopping.");
      const child = spawn(orders.binary, args, { cwd, env, stdio: ["ignore", "pipe", "pipe"] });
      const reply: Reply = { code: null, stdout: "", stderr: "" };
      running.add(child);
      for (const name of ["stdout", "stderr"] as const) {
        if (!logged) child[name].setEncoding("utf8").on("data", (chunk) => (reply[name] += String(chunk)));
        else
          eachLine(child[name], (line) => {
            log(line);
            // Whole lines, so that an event is still known for one when Terragrunt prints it again.
            const all = `${reply[name]}${line}\n`;
            reply[name] = all.length <= MAX_KEPT ? all : all.slice(all.indexOf("\n", all.length - MAX_KEPT) + 1);
          });
      }
      child.on("error", () => {});
      child.on("close", (code) => {
        running.delete(child);
        resolve({ ...reply, code: code !== null && code < 0 ? 1 : code });
        if (stopping) setImmediate(stop);
      });
    });

  /** Each line gets a prefix in the run's log, so that what a hook prints cannot pass for one of the binary's events. */
  function takeLogLine(line: string): void {
    try {
      const { level, msg, "working-dir": unit }: Record<string, unknown> = JSON.parse(line);
      if (typeof level !== "string" || typeof msg !== "string") throw new Error("It is not Terragrunt's.");
      if (level === "debug") {
        const [, directory] = /^Setting dependency working directory to (.+)$/s.exec(msg) ?? [];
        if (directory !== undefined && typeof unit === "string") announced.set(directory, unit);
        // All that `find` says of a unit that it could not evaluate.
        if (msg.startsWith("Suppressed pars") && report.messages.length < MAX_MESSAGES)
          report.messages.push({ level, msg: "Suppressed parsing errors" });
        return;
      }
      if (report.messages.length < MAX_MESSAGES) report.messages.push({ level, msg: msg.slice(0, MAX_KEPT) });
      // Terragrunt repeats the binary's events, with their values.
      for (const part of msg.split("\n")) if (part.trim() !== "" && !part.includes('{"@')) log(`terragrunt: ${part}`);
    } catch {
      if (!line.startsWith('{"@')) log(`| ${line}`);
    }
  }

  process.on("SIGINT", () => {
    if (!interrupted) for (const child of running) child.kill("SIGINT");
    interrupted = true;
    stop();
  });

  const answer = routeCalls({ orders, report, announced, run, log, stop });
  const server = createServer({ allowHalfOpen: true }, (connection) => {
    let said = "";
    connection.setEncoding("utf8").on("error", () => {});
    connection.on("data", (chunk) => (said += String(chunk)));
    connection.on("end", () => {
      const reply = async (): Promise<Reply> => {
        if (stopping) throw new Error("The run is stopping.");
        const request: Request = JSON.parse(said);
        return answer(request);
      };
      void reply()
        .catch((error: unknown) => ({ code: 1, stdout: "", stderr: `${String(error)}\n` }))
        .then((result) => stopping || connection.end(JSON.stringify(result)));
    });
  });
  rmSync(orders.socket, { force: true });
  server.listen(orders.socket, () => {
    const env = { ...process.env };
    // Terragrunt would judge by the unit's data directory whether a dependency needs an `init`.
    if (orders.restored?.firstLayout) delete env.TF_DATA_DIR;
    const child = spawn(orders.terragrunt, orders.args, { env, stdio: ["ignore", "pipe", "pipe"] });
    terragrunt = child;
    eachLine(child.stderr, takeLogLine);
    eachLine(child.stdout, (line) => {
      report.printed = `${report.printed}${line}\n`.slice(-16 * MAX_KEPT);
      if (orders.args[0] !== "find" && !line.startsWith('{"@')) log(`| ${line}`);
    });
    child.on("error", (error) => {
      log(`terragrunt: ${error.message}`);
      process.exit(1);
    });
    child.on("close", (code) => {
      report.code = code;
      stop();
    });
  });
}

supervise(JSON.parse(readFileSync(process.argv[2] ?? "", "utf8")));
