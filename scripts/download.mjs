// Usage: node download.mjs URL SHA256 FILE. FILE is written only when the checksum matches.
import { createHash } from "node:crypto";
import { writeFile } from "node:fs/promises";

function fail(message) {
  console.error(message);
  process.exit(1);
}

const [url, expected = "", file] = process.argv.slice(2);
if (!/^[0-9a-f]{64}$/i.test(expected) || !file) {
  fail(`No SHA-256 checksum was given for ${url}. Take it from the SHA256SUMS file of that release.`);
}

const response = await fetch(url, { signal: AbortSignal.timeout(1_200_000) });
if (!response.ok) fail(`${url} answered ${response.status}. Check the version.`);

const content = Buffer.from(await response.arrayBuffer());
const actual = createHash("sha256").update(content).digest("hex");
if (actual !== expected.toLowerCase()) {
  fail(`${url} has the checksum ${actual}, not ${expected}. A new version needs its own checksums.`);
}
await writeFile(file, content);
