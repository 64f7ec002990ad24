import { createHash, generateKeyPairSync, sign } from "node:crypto";
import { once } from "node:events";
import { readdir, readFile } from "node:fs/promises";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { execa } from "execa";
import { onTestFinished } from "vitest";
import { zip } from "../../support/releases.ts";

const number = (value: number, bytes: number) => Buffer.from(value.toString(16).padStart(2 * bytes, "0"), "hex");

/** An OpenPGP key and detached signature (RFC 4880), without which Terraform installs no provider from a registry. */
function signer() {
  const { privateKey, publicKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const { n, e } = publicKey.export({ format: "jwk" });
  const integer = (bytes: Buffer) => {
    const value = BigInt(`0x${bytes.toString("hex")}`);
    const bits = value.toString(2).length;
    return Buffer.concat([number(bits, 2), bytes.subarray(-Math.ceil(bits / 8))]);
  };
  const packet = (tag: number, body: Buffer) =>
    Buffer.concat([Buffer.of(0xc0 | tag, 255), number(body.length, 4), body]);
  const made = number(1_600_000_000, 4);
  const key = Buffer.concat([
    Buffer.of(4),
    made,
    Buffer.of(1),
    ...[n, e].map((x) => integer(Buffer.from(x!, "base64url"))),
  ]);
  const framed = Buffer.concat([Buffer.of(0x99), number(key.length, 2), key]);
  const id = createHash("sha1").update(framed).digest().subarray(-8);
  function signature(type: number, content: Buffer) {
    const facts = Buffer.concat([Buffer.of(5, 2), made, Buffer.of(2, 27, 3, 9, 16), id]);
    const head = Buffer.concat([Buffer.of(4, type, 1, 8), number(facts.length, 2), facts]);
    const signed = Buffer.concat([content, head, Buffer.of(4, 255), number(head.length, 4)]);
    const start = createHash("sha256").update(signed).digest().subarray(0, 2);
    return packet(2, Buffer.concat([head, number(0, 2), start, integer(sign("sha256", signed, privateKey))]));
  }
  const user = Buffer.from("registry");
  const certified = signature(0x13, Buffer.concat([framed, Buffer.of(0xb4), number(user.length, 4), user]));
  const lines = Buffer.concat([packet(6, key), packet(13, user), certified])
    .toString("base64")
    .match(/.{1,64}/g)!;
  const armor = ["-----BEGIN PGP PUBLIC KEY BLOCK-----", "", ...lines, "-----END PGP PUBLIC KEY BLOCK-----", ""];
  return {
    key: { key_id: id.toString("hex"), ascii_armor: armor.join("\n") },
    sign: (text: string) => signature(0, Buffer.from(text)),
  };
}

/**
 * A private registry by the published module and provider registry protocols. It has the module acme/greeting/null and
 * the provider acme/null, both 1.0.0. As the protocols have it, the token is for the API and not for the archives.
 */
export async function startRegistry(directory: string, token: string, module: Record<string, string>) {
  const [key, certificate] = [join(directory, "registry.key"), join(directory, "registry.pem")];
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=registry";
  await execa("openssl", [
    ...request.split(" "),
    "-addext",
    "subjectAltName=IP:127.0.0.1",
    "-keyout",
    key,
    "-out",
    certificate,
  ]);
  const mirrored = join(process.env.PLANLOCK_TEST_MIRROR!, "registry.opentofu.org/hashicorp/null");
  const program = (await readdir(mirrored, { recursive: true })).find((path) => path.includes("terraform-provider"))!;
  const [os, arch] = program.split("/")[1]!.split("_");
  const archive = zip({ "terraform-provider-null_v1.0.0": await readFile(join(mirrored, program)) });
  const shasum = createHash("sha256").update(archive).digest("hex");
  const sums = `${shasum}  null.zip\n`;
  const pgp = signer();
  const answers: Record<string, object | string> = {
    "/.well-known/terraform.json": { "modules.v1": "/api/modules/", "providers.v1": "/api/providers/" },
    "/api/modules/acme/greeting/null/versions": { modules: [{ versions: [{ version: "1.0.0" }] }] },
    "/api/providers/acme/null/versions": {
      versions: [{ version: "1.0.0", protocols: ["5.0"], platforms: [{ os, arch }] }],
    },
    [`/api/providers/acme/null/1.0.0/download/${os}/${arch}`]: {
      protocols: ["5.0"],
      os,
      arch,
      filename: "null.zip",
      shasum,
      download_url: "/null.zip",
      shasums_url: "/sums",
      shasums_signature_url: "/sums.sig",
      signing_keys: { gpg_public_keys: [pgp.key] },
    },
    "/greeting.zip": zip(module),
    "/null.zip": archive,
    "/sums": Buffer.from(sums),
    "/sums.sig": pgp.sign(sums),
  };
  const server = createServer(
    { key: await readFile(key), cert: await readFile(certificate) },
    ({ url, headers }, response) => {
      const answer = answers[url!];
      if (url!.startsWith("/api/") && headers.authorization !== `Bearer ${token}`) response.writeHead(401).end();
      else if (url === "/api/modules/acme/greeting/null/1.0.0/download")
        response.writeHead(204, { "x-terraform-get": "/greeting.zip" }).end();
      else if (Buffer.isBuffer(answer)) response.end(answer);
      else
        response
          .writeHead(answer ? 200 : 404, { "content-type": "application/json" })
          .end(JSON.stringify(answer ?? {}));
    },
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { host: `127.0.0.1:${(server.address() as AddressInfo).port}`, certificate };
}
