import type { NetworkLimit } from "../network/limit/network-limit.ts";
import type { Endpoint } from "../network/limit/rules.ts";
import { namespacePrograms, type NamespacePrograms, NetworkNamespace } from "./network-namespace.ts";

export interface NamespaceLease {
  /** The prefix for the run's next command, once the namespace has the rules for it. */
  launcher(granted?: readonly Endpoint[]): Promise<string[]>;
  release(): Promise<void>;
}

/**
 * The network limit under `bubblewrap`. Making a namespace takes longer than the sandbox may add to a run, so each serves
 * run after run. Two runs never share one at a time: either could listen on a loopback port that the other expects to be
 * the machine's.
 */
export class NamespacePool {
  readonly #limit: NetworkLimit;
  readonly #programs: NamespacePrograms;
  readonly #idle: NetworkNamespace[] = [];

  constructor(limit: NetworkLimit, path: string) {
    this.#limit = limit;
    this.#programs = namespacePrograms(path);
    limit.closed.addEventListener("abort", () => {
      for (const namespace of this.#idle.splice(0)) namespace.close();
    });
  }

  lease(): NamespaceLease {
    let namespace = this.#idle.pop();
    const following = this.#limit.follow(async (rules) => {
      if (namespace?.isAlive !== true) {
        namespace?.close();
        namespace = await NetworkNamespace.create(this.#programs);
      }
      await namespace.load(rules);
    });
    return {
      async launcher(granted) {
        await following.update(granted);
        if (namespace === undefined) throw new Error("The run has given up its network.");
        return namespace.launcher;
      },
      release: async () => {
        await following.stop();
        if (namespace?.isAlive === true && !this.#limit.closed.aborted) this.#idle.push(namespace);
        else namespace?.close();
        namespace = undefined;
      },
    };
  }
}
