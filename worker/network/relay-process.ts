import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { type Environment, given } from "../../src/config/environment/environment.ts";
import { EXTRA_AUTHORITIES } from "../../src/config/network/authorities.ts";
import type { Proxy } from "../../src/config/network/proxy.ts";
import { builtFile } from "../engines/built-programs.ts";
import type { RunPaths } from "../run-directory/run-paths.ts";
import type { Following, NetworkLimit } from "./limit/network-limit.ts";
import type { Rule } from "./limit/rules.ts";
import type { RelayOrder } from "./relay-program.ts";

interface Running {
  /** Gives the relay's address, or undefined if the process has ended. */
  tell(order: RelayOrder): Promise<string | undefined>;
  end(): void;
}

function start(environment: Environment, limit: NetworkLimit | undefined): Running {
  // Detached, so that Ctrl-C at a terminal reaches the worker alone.
  const child = spawn(process.execPath, [builtFile("worker/network/relay-program.js")], {
    cwd: "/",
    env: { [EXTRA_AUTHORITIES]: given(environment, EXTRA_AUTHORITIES) },
    detached: true,
    stdio: ["pipe", "pipe", "ignore"],
  });
  let withdraw: (() => void) | undefined;
  child.on("error", () => {}).on("close", () => withdraw?.());
  child.stdin.on("error", () => {});
  const answers = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  return {
    async tell(order) {
      child.stdin.write(`${JSON.stringify(order)}\n`);
      const { done, value } = await answers.next();
      if (done) return undefined;
      withdraw ??= limit?.admit(Number(new URL(value).port));
      return value;
    },
    end() {
      child.stdin.destroy();
      child.stdout.destroy();
      child.unref();
    },
  };
}

/** The worker's end of a proxy's relay, which starts with the first run that needs it. */
export class RelayProcess {
  readonly #proxy: RelayOrder["proxy"];
  readonly #start: () => Running;
  readonly #following: Following | undefined;
  #rules: readonly Rule[] = [];
  #running: Running | undefined;

  constructor({ origin, authorization }: Proxy, environment: Environment, limit: NetworkLimit | undefined) {
    this.#proxy = { origin, authorization };
    this.#start = () => start(environment, limit);
    this.#following = limit?.follow(async (rules) => {
      this.#rules = rules;
      await this.#running?.tell({ proxy: this.#proxy, rules });
    });
  }

  /** The address for that run's proxy variables. A relay that has died is started again. */
  async serve({ watchdogSocket }: RunPaths): Promise<string> {
    await this.#following?.update();
    for (let tries = 0; tries < 2; tries += 1) {
      const running = (this.#running ??= this.#start());
      const href = await running.tell({ proxy: this.#proxy, rules: this.#rules, watchdogSocket });
      if (href !== undefined) return href;
      if (this.#running === running) this.#running = undefined;
    }
    throw new Error("The proxy's relay does not start.");
  }

  close(): void {
    void this.#following?.stop();
    this.#running?.end();
  }
}
