import { Clock } from "./clock.ts";
import type { Grants } from "./permissions.ts";
import type { Access, Installation, RepositoryRecord } from "./records.ts";

/** Who is signed in on the settings pages. Theirs is the one personal account: any other owner is an organization. */
export const OPERATOR = "operator";

/** What an organization grants. An installation on a personal account goes without [unverified]. */
const ORGANIZATION_PERMISSIONS = ["members"];

export interface App extends Access {
  readonly id: number;
  readonly name: string;
  readonly slug: string;
  readonly homepage: string;
  readonly login: string;
  readonly owner: string;
  readonly createdAt: number;
  readonly webhookSecret: string;
}

/** As on the App's settings page. The caller can change them at any time. */
export interface AppSettings {
  /** Each webhook goes to the next of them. */
  webhookUrls: readonly string[];
  /** A `redirect_uri` must be one of them, and the first is the default. */
  callbackUrls: readonly string[];
}

/** Everything that this GitHub knows: one App at most, and the owners of repositories, who may have installed it. */
export class Site {
  readonly clock = new Clock();
  readonly url: string;
  readonly api: string;
  registered: App | undefined;
  /** One for each owner, installed or not. */
  readonly owners: Installation[] = [];
  readonly repositories: RepositoryRecord[] = [];
  /** Not private, so that a view made with `Object.create` shares it. */
  readonly ids = { last: 1000, accounts: new Map<string, number>() };

  constructor(url: string) {
    this.url = url;
    this.api = `${url}/api/v3`;
  }

  /** For what only an App's credentials lead to. */
  get app(): App {
    if (!this.registered) throw new Error("No App is registered.");
    return this.registered;
  }

  get installations(): Installation[] {
    return this.owners.filter(({ accepted }) => accepted !== undefined);
  }

  /** One sequence for every kind of thing, so that an id of the wrong kind finds nothing. */
  nextId(): number {
    return ++this.ids.last;
  }

  accountId(login: string): number {
    const id = this.ids.accounts.get(login.toLowerCase()) ?? this.nextId();
    this.ids.accounts.set(login.toLowerCase(), id);
    return id;
  }

  installationOn(owner: string): Installation {
    const existing = this.owners.find((installation) => sameName(installation.owner, owner));
    if (existing) return existing;
    const installation = { id: this.nextId(), owner, createdAt: this.clock.now(), accepted: undefined };
    this.owners.push(installation);
    return installation;
  }

  /** Also how an owner accepts the permissions that the App has asked for since. */
  install(owner: string): void {
    const { permissions, events } = this.app;
    const grantable = ([name]: [string, unknown]): boolean =>
      this.isOrganization(owner) || !ORGANIZATION_PERMISSIONS.includes(name);
    const installation = this.installationOn(owner);
    const granted: Grants = Object.fromEntries(Object.entries(permissions).filter(grantable));
    installation.accepted = { permissions: granted, events };
  }

  isOrganization(login: string): boolean {
    return !sameName(login, OPERATOR) && this.owners.some(({ owner }) => sameName(owner, login));
  }

  /** Where an account's settings are. */
  settingsUrl(owner: string): string {
    return `${this.url}${this.isOrganization(owner) ? `/organizations/${owner}` : ""}/settings`;
  }

  repository(owner: string, name: string): RepositoryRecord | undefined {
    return this.repositories.find((each) => sameName(each.owner, owner) && sameName(each.name, name));
  }
}

export function sameName(left: string, right: string): boolean {
  return left.toLowerCase() === right.toLowerCase();
}
