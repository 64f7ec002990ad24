import { createHash, randomUUID } from "node:crypto";
import { existsSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Environment } from "../../config/environment/environment.ts";
import { authorityBundle } from "../../config/network/authorities.ts";
import { hasProxy, proxyFor } from "../../config/network/proxy.ts";
import type { GitSettings } from "./git-directory.ts";

/** The proxy and the private certificate authority, as the worker's own git gets them. */
export class GitNetwork {
  readonly #directory: string;
  readonly #environment: Environment;
  readonly #authorities: string | undefined;

  /** `directory` takes the list of authorities. */
  constructor(directory: string, environment: Environment) {
    this.#directory = directory;
    this.#environment = environment;
    this.#authorities = authorityBundle(environment);
  }

  /** Planlock chooses the proxy, so that git and LFS agree on it whatever git's own reading of `NO_PROXY`. */
  toReach(cloneUrl: string): { settings: GitSettings; variables: Record<string, string>; secrets: string[] } {
    const proxy = /^https?:/.test(cloneUrl) ? proxyFor(new URL(cloneUrl), this.#environment) : undefined;
    const isChosen = hasProxy(this.#environment);
    return {
      settings: isChosen ? [["http.proxy", proxy?.href ?? ""]] : [],
      variables: {
        ...(isChosen && { no_proxy: "", NO_PROXY: "" }),
        ...(this.#authorities !== undefined && { GIT_SSL_CAINFO: this.#write(this.#authorities) }),
      },
      secrets: proxy?.authorization === undefined ? [] : [proxy.href],
    };
  }

  /** Named by its content and renamed into place, since several processes share the directory. */
  #write(authorities: string): string {
    const hash = createHash("sha256").update(authorities).digest("hex").slice(0, 16);
    const file = join(this.#directory, `authorities-${hash}.pem`);
    if (existsSync(file)) return file;
    const draft = `${file}-${randomUUID()}.tmp`;
    writeFileSync(draft, authorities);
    renameSync(draft, file);
    return file;
  }
}
