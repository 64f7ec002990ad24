import { readFile } from "node:fs/promises";
import { Hono } from "hono";
import { etag } from "hono/etag";
import { packageFile } from "../../config/package-files.ts";

const KINDS = new Map([
  ["js", { folder: "browser", type: "text/javascript; charset=utf-8" }],
  ["css", { folder: "styles", type: "text/css; charset=utf-8" }],
  ["svg", { folder: "styles", type: "image/svg+xml" }],
]);

/** The same for everyone. A browser asks each time whether its copy is current, so an upgrade shows at once. */
export function assetRoutes(): Hono {
  return new Hono().get("/:file", etag(), async (context) => {
    const [file, extension = ""] = /^[a-z][a-z\d-]*\.([a-z]+)$/.exec(context.req.param("file")) ?? [];
    const kind = KINDS.get(extension);
    const path = kind && packageFile(`dist/src/server/console/${kind.folder}/${file}`);
    const content = path && (await readFile(path, "utf8").catch(() => undefined));
    if (kind === undefined || content === undefined) return context.text("There is no such file.\n", 404);
    return context.body(content, 200, { "content-type": kind.type, "cache-control": "no-cache" });
  });
}
