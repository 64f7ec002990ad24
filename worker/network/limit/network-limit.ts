import { lookup } from "node:dns/promises";
import { setMaxListeners } from "node:events";
import type { NetworkLists } from "../../../src/config/operator/network.ts";
import { readMachine } from "./machine.ts";
import { type Endpoint, type Machine, networkRules, type Rule } from "./rules.ts";

const REFRESH_MS = 5000;
/** A name may give only some of its addresses each time, and a former primary goes on as a replica. */
const REMEMBER_MS = 3_600_000;

export interface HostAndPort {
  host: string;
  port: number;
}

interface Protected extends HostAndPort {
  /** When the name last led to each address. */
  seen: Map<string, number>;
  resolving: boolean;
}

/** Keeps one firewall in step with the limit. */
export interface Following {
  /** Resolves when the firewall has the present rules, with these exceptions. */
  update(granted?: readonly Endpoint[]): Promise<void>;
  /** Resolves when no load is under way, and none will start. */
  stop(): Promise<void>;
}

export async function addressesOf(name: string): Promise<string[]> {
  return (await lookup(name, { all: true })).map(({ address }) => address);
}

/** What one worker's runs may reach at this moment. The sandboxes and the proxy's relay enforce it. */
export class NetworkLimit {
  /** Unix sockets of Redis and the database. No firewall sees those, so the sandboxes treat them as secret files. */
  readonly sockets = new Set<string>();
  readonly #lists: NetworkLists;
  readonly #resolve: typeof addressesOf;
  readonly #protected = new Map<string, Protected>();
  readonly #relays = new Set<{ port: number }>();
  readonly #followers = new Set<() => Promise<void>>();
  readonly #closing = new AbortController();
  #machine: Promise<Machine> = readMachine();
  #firstLookups: Promise<unknown> = Promise.resolve();

  constructor(lists: NetworkLists, { resolve = addressesOf, refreshMs = REFRESH_MS } = {}) {
    this.#lists = lists;
    this.#resolve = resolve;
    const timer = setInterval(() => this.#refresh(), refreshMs).unref();
    setMaxListeners(0, this.closed);
    this.closed.addEventListener("abort", () => clearInterval(timer));
  }

  get closed(): AbortSignal {
    return this.#closing.signal;
  }

  /** Denies a service from now on, wherever its name leads. A name that does not resolve is tried again. */
  protect({ host, port }: HostAndPort): void {
    const name = host.toLowerCase().replace(/^\[|\]$|\.$/g, "");
    const key = `${name} ${port}`;
    if (this.#protected.has(key)) return;
    const service: Protected = { host: name, port, seen: new Map(), resolving: false };
    this.#protected.set(key, service);
    this.#firstLookups = Promise.all([this.#firstLookups, this.#lookUp(service)]).then(() => this.#tellFollowers());
  }

  /** Lets runs reach a relay of the worker's, even where loopback is denied, until the result is called. */
  admit(port: number): () => void {
    const relay = { port };
    this.#relays.add(relay);
    return () => void this.#relays.delete(relay);
  }

  async rules(granted: readonly Endpoint[] = []): Promise<Rule[]> {
    await this.#firstLookups;
    const machine = await this.#machine;
    const services = [...this.#protected.values()].map(({ host, port, seen }) => ({
      name: host,
      addresses: [...seen.keys()],
      port,
    }));
    const relays = [...this.#relays].map(({ port }) => port);
    return networkRules(this.#lists, { machine, services, relays, granted });
  }

  /** Calls `load` at each `update` and whenever an address may have changed, one call at a time. */
  follow(load: (rules: Rule[]) => Promise<void>): Following {
    let exceptions: readonly Endpoint[] = [];
    let queue: Promise<unknown> = Promise.resolve();
    const reload = (): Promise<void> => {
      const loaded = queue.then(async () => {
        const rules = await this.rules(exceptions);
        if (this.#followers.has(reload)) await load(rules);
      });
      queue = loaded.catch(() => {});
      return loaded;
    };
    this.#followers.add(reload);
    return {
      update(granted = []) {
        exceptions = granted;
        return reload();
      },
      stop: async () => {
        this.#followers.delete(reload);
        await queue;
      },
    };
  }

  close(): void {
    this.#closing.abort();
  }

  /** A load that fails here is tried again, and fails the run's next command if it still does. */
  #tellFollowers(): void {
    for (const reload of this.#followers) reload().catch(() => {});
  }

  #refresh(): void {
    const known = this.#machine;
    this.#machine = readMachine().catch(() => known);
    this.#tellFollowers();
    for (const service of this.#protected.values()) {
      if (!service.resolving) void this.#lookUp(service).then((isNew) => isNew && this.#tellFollowers());
    }
  }

  /** Says whether it found a new address. An outage of DNS forgets none. */
  async #lookUp(service: Protected): Promise<boolean> {
    const { host, seen } = service;
    service.resolving = true;
    const addresses = await this.#resolve(host).catch((): string[] => []);
    service.resolving = false;
    if (addresses.length === 0) return false;
    const isNew = addresses.some((address) => !seen.has(address));
    const now = performance.now();
    for (const address of addresses) seen.set(address, now);
    for (const [address, at] of seen) if (now - at > REMEMBER_MS) seen.delete(address);
    return isNew;
  }
}
