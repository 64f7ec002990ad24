import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import { gzipSync } from "node:zlib";
import { Header, type HeaderData } from "tar";
import { onTestFinished } from "vitest";

export type Item = HeaderData & { text?: string };

export const sha256Of = (bytes: Buffer) => createHash("sha256").update(bytes).digest("hex");

/** Entries exactly as given, which no packer would write. */
export function tarOf(items: Item[]): Buffer {
  const blocks = items.flatMap(({ text = "", ...fields }) => {
    const block = Buffer.alloc(512);
    new Header({ type: "File", mode: 0o644, size: text.length, mtime: new Date(0), ...fields }).encode(block);
    return [block, Buffer.from(text), Buffer.alloc((512 - (text.length % 512)) % 512)];
  });
  return Buffer.concat([...blocks, Buffer.alloc(1024)]);
}

export function tgz(files: Record<string, string>, ...more: Item[]): Buffer {
  return gzipSync(tarOf([...Object.entries(files).map(([path, text]) => ({ path, text })), ...more]));
}

/** A host of packages on loopback. It ends with the test. */
export async function startPackageHost() {
  const routes = new Map<string, RequestListener>();
  const requests: string[] = [];
  const server = createServer((request, response) => {
    requests.push(request.url!);
    const route = routes.get(request.url!.replace(/\?.*/, ""));
    if (route === undefined) response.writeHead(404).end();
    else route(request, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const stop = () => server.close().closeAllConnections();
  onTestFinished(stop);
  const host = `127.0.0.1:${(server.address() as { port: number }).port}`;
  function route(listener: RequestListener): string {
    const path = `/${routes.size}.tgz`;
    routes.set(path, listener);
    return `http://${host}${path}`;
  }
  return {
    host,
    requests,
    stop,
    route,
    redirect: (location: string) => route((_, response) => response.writeHead(302, { location }).end()),
    publish: (archive: Buffer, moduleDir: string | null = null) => ({
      url: route((_, response) => response.end(archive)),
      sha256: sha256Of(archive),
      moduleDir,
    }),
  };
}
