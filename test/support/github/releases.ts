import { randomBytes } from "node:crypto";
import { type Context, Hono } from "hono";
import { withFault } from "./faults.ts";
import type { MisbehaviourControls } from "./misbehaviour.ts";
import { sameName } from "../../../src/demo/github/site.ts";

export interface Release {
  /** `owner/name`. It need not be a repository that the App is installed on. */
  readonly repository: string;
  readonly tag: string;
  readonly assets: Readonly<Record<string, Uint8Array | string>>;
  /** Makes it private: only the API serves it, and only to this token. */
  readonly token?: string;
}

export interface ReleaseRequest {
  readonly path: string;
  readonly authorization: string | undefined;
}

export interface Releases {
  /** The last one of a repository is its latest. */
  readonly releases: Release[];
  readonly releaseRequests: ReleaseRequest[];
}

/**
 * Releases, on the site and in the API. As on GitHub, a file comes by a redirect to a signed address
 * [API repos/get-release-asset].
 */
export function releaseRouter(
  { releases, releaseRequests }: Releases,
  controls: Pick<MisbehaviourControls, "fault">,
): Hono {
  const files: { release: Release; name: string; signature: string }[] = [];
  const idOf = (release: Release, name: string): number => {
    const known = files.findIndex((file) => file.release === release && file.name === name);
    return known === -1 ? files.push({ release, name, signature: randomBytes(8).toString("hex") }) : known + 1;
  };
  const visible = ({ req }: Context): Release[] =>
    releases.filter(
      ({ repository, token }) =>
        sameName(repository, `${req.param("owner")}/${req.param("repo")}`) &&
        (token === undefined || (req.path.startsWith("/api/") && req.header("authorization") === `Bearer ${token}`)),
    );
  const named = (context: Context): Release | undefined =>
    visible(context).findLast(({ tag }) => tag === (context.req.param("tag") ?? tag));
  const handOver = (context: Context, id: number): Response =>
    context.redirect(`/storage/releases/${id}/${files[id - 1]?.signature}`);

  const router = new Hono();
  const on = (route: string, answer: (context: Context) => Response | undefined): void =>
    void router.get(route, async (context) => {
      const { method, path } = context.req;
      releaseRequests.push({ path, authorization: context.req.header("authorization") });
      const fault = controls.fault?.({ method, route: "releases", path });
      return withFault(fault, context, () => answer(context) ?? context.json({ message: "Not Found" }, 404));
    });

  on("/storage/releases/:id/:signature", ({ req }) => {
    const file = files[Number(req.param("id")) - 1];
    return file && file.signature === req.param("signature") ? new Response(file.release.assets[file.name]) : undefined;
  });
  const site = "/:owner/:repo/releases";
  on(`${site}/latest`, (context) => {
    const release = named(context);
    return release && context.redirect(`/${release.repository}/releases/tag/${encodeURIComponent(release.tag)}`);
  });
  on(`${site}/tag/:tag`, (context) => named(context) && context.html("<h1>Release</h1>"));
  on(`${site}/download/:tag/:name`, (context) => {
    const [release, name = ""] = [named(context), context.req.param("name")];
    return release && Object.hasOwn(release.assets, name) ? handOver(context, idOf(release, name)) : undefined;
  });
  for (const route of ["latest", "tags/:tag"]) {
    on(`/api/v3/repos${site}/${route}`, (context) => {
      const release = named(context);
      const assets = release && Object.keys(release.assets).map((name) => ({ id: idOf(release, name), name }));
      return release && context.json({ tag_name: release.tag, assets });
    });
  }
  on(`/api/v3/repos${site}/assets/:id`, (context) => {
    const id = Number(context.req.param("id"));
    const file = files[id - 1];
    if (file === undefined || !visible(context).includes(file.release)) return undefined;
    const wantsBytes = context.req.header("accept") === "application/octet-stream";
    return wantsBytes ? handOver(context, id) : context.json({ id, name: file.name });
  });
  return router;
}
