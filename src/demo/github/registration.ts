import { randomBytes } from "node:crypto";
import { generateAppKeys, type Credentials } from "./credentials.ts";
import { allows, EVENT_PERMISSIONS, grantsSchema, withMetadata } from "./permissions.ts";
import type { Access } from "./records.ts";
import type { App, Site } from "./site.ts";

const CODE_MILLISECONDS = 3_600_000;

export interface WantedAccess {
  readonly permissions: Readonly<Record<string, string>>;
  readonly events: readonly string[];
}

/** GitHub does not register an App that subscribes to an event which its permissions do not cover [unverified]. */
export function accessFrom({ permissions, events }: WantedAccess): Access {
  const grants = withMetadata(grantsSchema.parse(permissions));
  for (const [event, permission] of Object.entries(EVENT_PERMISSIONS)) {
    if (events.includes(event) && !allows(grants, permission)) {
      throw new Error(`The App subscribes to ${event}, which needs the permission ${permission}.`);
    }
  }
  return { permissions: grants, events };
}

export function slugOf(name: string): string {
  return name
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "-")
    .replace(/^-|-$/g, "");
}

/** Registers the App. There is room for one, so each takes the place of the last, which is uninstalled. */
export class Registrar {
  readonly #site: Site;
  readonly #credentials: Credentials;
  #unclaimed: { code: string; pem: string; expiresAt: number } | undefined;

  constructor(site: Site, credentials: Credentials) {
    this.#site = site;
    this.#credentials = credentials;
  }

  /** Resolves to the code that `claim` takes. */
  async register(wanted: Access & Pick<App, "name" | "owner" | "homepage" | "createdAt">): Promise<string> {
    const { publicKey, privateKey } = await generateAppKeys();
    const [site, slug] = [this.#site, slugOf(wanted.name)];
    const webhookSecret = randomBytes(20).toString("hex");
    const id = site.nextId();
    site.registered = { ...wanted, id, slug, login: `${slug}[bot]`, webhookSecret };
    for (const installation of site.owners) installation.accepted = undefined;
    this.#credentials.trust(id, publicKey);
    const pem = privateKey.export({ type: "pkcs1", format: "pem" }).toString();
    this.#unclaimed = { code: randomBytes(20).toString("hex"), pem, expiresAt: Date.now() + CODE_MILLISECONDS };
    return this.#unclaimed.code;
  }

  /** The App's private key: once, and within an hour [D registering-a-github-app-from-a-manifest]. */
  claim(code: string): string | undefined {
    const unclaimed = this.#unclaimed;
    if (unclaimed?.code !== code || unclaimed.expiresAt <= Date.now()) return undefined;
    this.#unclaimed = undefined;
    return unclaimed.pem;
  }
}
