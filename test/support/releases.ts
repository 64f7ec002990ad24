import { createHash } from "node:crypto";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { crc32 } from "node:zlib";
import { onTestFinished } from "vitest";
import { which } from "../../src/toolchain/which.ts";

export const PLATFORM = `${process.platform}_${process.arch === "x64" ? "amd64" : process.arch}`;

export const sha256 = (content) => createHash("sha256").update(content).digest("hex");

/** Without compression, so that a real binary costs little, and with any name or mode that a test asks for. */
export function zip(files, mode = 0o100755) {
  const [entries, index] = [[], []];
  let offset = 0;
  for (const [path, content] of Object.entries(files)) {
    const [name, data] = [Buffer.from(path), Buffer.isBuffer(content) ? content : Buffer.from(content)];
    const [local, central] = [Buffer.alloc(30), Buffer.alloc(46)];
    local.writeUInt32LE(0x04034b50);
    local.writeUInt16LE(10, 4);
    [crc32(data), data.length, data.length, name.length].forEach((n, i) => local.writeUInt32LE(n, 14 + 4 * i));
    central.writeUInt32LE(0x02014b50);
    central.writeUInt16LE(0x031e, 4);
    local.copy(central, 6, 4);
    central.writeUInt16LE(mode, 40);
    central.writeUInt32LE(offset, 42);
    entries.push(local, name, data);
    index.push(central, name);
    offset += 30 + name.length + data.length;
  }
  const end = Buffer.alloc(22);
  end.writeUInt32LE(0x06054b50);
  for (const at of [8, 10]) end.writeUInt16LE(index.length / 2, at);
  end.writeUInt32LE(Buffer.concat(index).length, 12);
  end.writeUInt32LE(offset, 16);
  return Buffer.concat([...entries, ...index, end]);
}

/** For the stand-in's `releases`, under the names that Terragrunt expects. */
export function engineRelease(repository, tag, archive, { type = "rpc", platform = PLATFORM } = {}) {
  const prefix = `terragrunt-iac-${repository.split("/")[1].replace(/^terragrunt-/, "")}_${type}_${tag}`;
  const name = `${prefix}_${platform}.zip`;
  return { repository, tag, assets: { [name]: archive, [`${prefix}_SHA256SUMS`]: `${sha256(archive)}  ${name}\n` } };
}

let operatorsKey;

/** The key of an operator who signs a mirror's builds. test/worker/downloads/signatures.test.ts signs with real gpg. */
function mirrorKey() {
  return (operatorsKey ??= import("openpgp").then(async (openpgp) => {
    const { privateKey, publicKey } = await openpgp.generateKey({ userIDs: [{ name: "Operator" }], format: "object" });
    async function sign(text) {
      const message = await openpgp.createMessage({ binary: Buffer.from(text) });
      return Buffer.from(await openpgp.sign({ message, signingKeys: privateKey, detached: true, format: "binary" }));
    }
    return { armored: publicKey.armor(), sign };
  }));
}

/** For the operator's file: download from `mirror`, and trust the key that `binaryRelease` signs with. */
export async function trusting({ mirrors }) {
  const keys = [(await mirrorKey()).armored];
  return { binary_mirrors: mirrors, binary_keys: { tofu: keys, terraform: keys, terragrunt: keys } };
}

/** The files of a release, by their paths under a mirror. The content is by default the real binary's. */
export async function binaryRelease(product, version, content = readFile(which(product, process.env.PATH))) {
  const [folder, name, sums, suffix] = {
    tofu: [`v${version}`, `tofu_${version}_${PLATFORM}.zip`, `tofu_${version}_SHA256SUMS`, ".gpgsig"],
    terraform: [version, `terraform_${version}_${PLATFORM}.zip`, `terraform_${version}_SHA256SUMS`, ".sig"],
    terragrunt: [`v${version}`, `terragrunt_${PLATFORM}`, "SHA256SUMS", ".gpgsig"],
  }[product];
  const asset = name.endsWith(".zip") ? zip({ LICENSE: "text", [product]: await content }) : await content;
  const listed = `${"0".repeat(64)}  another.zip\n${sha256(asset)}  ${name}\n`;
  return {
    [`/${product}/${folder}/${name}`]: asset,
    [`/${product}/${folder}/${sums}`]: listed,
    [`/${product}/${folder}/${sums}${suffix}`]: await (await mirrorKey()).sign(listed),
  };
}

/** Serves `files` on loopback until the test ends. A function answers for itself. */
export async function startMirror(files = {}) {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push({ path: request.url, authorization: request.headers.authorization });
    const file = files[request.url];
    if (typeof file === "function") file(response);
    else response.writeHead(file === undefined ? 404 : 200).end(file);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}`;
  const mirrors = { tofu: `${url}/tofu/`, terraform: `${url}/terraform/`, terragrunt: `${url}/terragrunt/` };
  return { url, files, requests, mirrors };
}
