import { z } from "zod";
import { addressesOn } from "../../src/config/environment/github-addresses.ts";
import { RELEASE_TAG } from "../../src/config/repository/engine-source.ts";
import { code } from "../../src/domain/text/text.ts";
import { parseJson } from "../../src/protocol/json.ts";
import { DownloadRefused } from "./failures.ts";
import { getText, locate, type Resource } from "./resource.ts";

/** The GitHub that the App is installed on. No other host is sent the token, or spoken to without TLS. */
export interface OwnGitHub {
  /** Such as `https://github.com`. */
  url: string;
  token: string | undefined;
}

const Release = z.object({ tag_name: z.string(), assets: z.array(z.object({ id: z.int(), name: z.string() })) });

const REMEDY =
  "Check the engine's `source` and `version`, which is the tag as it is spelt. " +
  "For a private repository, the operator sets `PLANLOCK_ENGINE_TOKEN`.";
const FILE_REMEDY =
  "Check the engine's `type`, and that it is published for this platform. " +
  "Otherwise have its publisher repair the release, or choose another `version`.";

/** One repository's releases. Without a token it asks the site, since the API allows strangers 60 requests an hour. */
export class GitHubReleases {
  readonly site: string;
  readonly #source: string;
  readonly #api: { url: string; token: string } | undefined;

  /** `source` is `HOST/OWNER/REPO`. */
  constructor(source: string, own: OwnGitHub) {
    const [host = "", ...path] = source.split("/");
    const isOwn = host === new URL(own.url).host;
    const origin = isOwn ? new URL(own.url).origin : `https://${host}`;
    const api = addressesOn(host, new URL(origin).protocol.slice(0, -1)).apiUrl;
    this.#source = source;
    this.site = `${origin}/${path.join("/")}/releases`;
    this.#api = isOwn && own.token ? { url: `${api}/repos/${path.join("/")}/releases`, token: own.token } : undefined;
  }

  async latest(signal: AbortSignal): Promise<string> {
    const title = `The latest release of ${code(this.#source)}`;
    const page = { url: `${this.site}/latest`, title, remedy: REMEDY };
    const tag =
      (await this.#release("latest", title, signal))?.tag_name ??
      /\/releases\/tag\/([^/]+)$/.exec((await locate(page, signal)).pathname)?.[1]?.replaceAll("%2B", "+");
    if (tag !== undefined && RELEASE_TAG.test(tag)) return tag;
    throw new DownloadRefused(`${title} is not there, or has a tag that cannot be part of a file's name.`, REMEDY);
  }

  /** Returns a function that gives the `Resource` for each of a release's files. */
  async files(tag: string, signal: AbortSignal): Promise<(name: string) => Resource> {
    const release = `${code(tag)} of ${code(this.#source)}`;
    const listed = await this.#release(`tags/${encodeURIComponent(tag)}`, `Release ${release}`, signal);
    if (listed === undefined) {
      const url = `${this.site}/tag/${encodeURIComponent(tag)}`;
      await locate({ url, title: `Release ${release}`, remedy: REMEDY }, signal);
    }
    return (name) => {
      const described = { title: `${code(name)} in release ${release}`, remedy: FILE_REMEDY };
      if (listed === undefined || this.#api === undefined) {
        return { ...described, url: `${this.site}/download/${encodeURIComponent(tag)}/${encodeURIComponent(name)}` };
      }
      const asset = listed.assets.find((each) => each.name === name);
      if (asset === undefined) throw new DownloadRefused(`${described.title} is not there.`, FILE_REMEDY);
      const { url, token } = this.#api;
      return { ...described, url: `${url}/assets/${asset.id}`, token, accept: "application/octet-stream" };
    };
  }

  async #release(path: string, title: string, signal: AbortSignal): Promise<z.infer<typeof Release> | undefined> {
    if (this.#api === undefined) return undefined;
    const { url, token } = this.#api;
    const accept = "application/vnd.github+json";
    const text = await getText({ url: `${url}/${path}`, token, accept, title, remedy: REMEDY }, signal);
    const release = parseJson(Release, text);
    if (release !== undefined) return release;
    throw new DownloadRefused(`${title} was answered with something other than a release.`, REMEDY);
  }
}
