import { Clock } from "./clock.ts";
import type { Grants } from "./permissions.ts";
import type { Installation, RepositoryRecord } from "./records.ts";

const DAY = 86_400_000;

export interface App {
  readonly id: number;
  readonly slug: string;
  readonly login: string;
  readonly owner: string;
  readonly createdAt: number;
  readonly permissions: Grants;
  readonly events: readonly string[];
}

/** Everything that this GitHub knows: one App, installed on each owner of a repository. */
export class Site {
  readonly clock = new Clock();
  readonly url: string;
  readonly api: string;
  readonly app: App;
  readonly installations: Installation[] = [];
  readonly repositories: RepositoryRecord[] = [];
  /** By lower-case `org/slug`, then by lower-case login. */
  readonly teams = new Map<string, Map<string, "active" | "pending">>();
  readonly #accounts = new Map<string, number>();
  #lastId = 1000;

  constructor(url: string, permissions: Grants, events: readonly string[]) {
    this.url = url;
    this.api = `${url}/api/v3`;
    this.app = {
      id: this.nextId(),
      slug: "planlock",
      login: "planlock[bot]",
      owner: "operator",
      createdAt: this.clock.now() - DAY,
      permissions,
      events,
    };
  }

  /** One sequence for every kind of thing, so that an id of the wrong kind finds nothing. */
  nextId(): number {
    return ++this.#lastId;
  }

  accountId(login: string): number {
    const id = this.#accounts.get(login.toLowerCase()) ?? this.nextId();
    this.#accounts.set(login.toLowerCase(), id);
    return id;
  }

  installationOn(owner: string): Installation {
    const existing = this.installations.find((installation) => sameName(installation.owner, owner));
    if (existing) return existing;
    const installation = { id: this.nextId(), owner, createdAt: this.clock.now() };
    this.installations.push(installation);
    return installation;
  }

  repository(owner: string, name: string): RepositoryRecord | undefined {
    return this.repositories.find((each) => sameName(each.owner, owner) && sameName(each.name, name));
  }
}

export function sameName(left: string, right: string): boolean {
  return left.toLowerCase() === right.toLowerCase();
}
