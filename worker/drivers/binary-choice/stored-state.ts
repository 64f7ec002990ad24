import { resolve } from "node:path";
import { proxyFor, proxyProblems } from "../../../src/config/network/proxy.ts";
import { copyProgram } from "../../engines/built-programs.ts";
import { readPlainFile } from "../../run-directory/untrusted.ts";
import { type Commands, MAX_JSON_BYTES } from "../commands/commands.ts";
import { exitedWith, type Session } from "../commands/session.ts";
import { outputFiles } from "../commands/transcript.ts";
import { initialisedBackend } from "../state/state-location.ts";
import type { StateRequest } from "./get-state.ts";
import { httpRequest, s3Request } from "./state-requests.ts";

async function textOf(file: string): Promise<string | undefined> {
  return (await readPlainFile(file, MAX_JSON_BYTES).catch(() => undefined))?.toString();
}

/** A stack's own proxy may be of a kind that only the binary speaks. */
function proxyOfRequest({ url }: StateRequest, { environment }: Session): StateRequest["proxy"] {
  if (!URL.canParse(url) || proxyProblems(environment).length > 0) return undefined;
  const proxy = proxyFor(new URL(url), environment);
  return proxy && { origin: proxy.origin, authorization: proxy.authorization };
}

async function send(request: StateRequest, session: Session): Promise<string | undefined> {
  const { paths } = session.site;
  const program = copyProgram(paths, "worker/drivers/binary-choice/get-state.js");
  const { AWS_CA_BUNDLE, SSL_CERT_FILE } = session.environment;
  const authorities = AWS_CA_BUNDLE ?? SSL_CERT_FILE;
  const result = await session.launch({
    command: "state",
    shown: "(reading the state from its backend, to see which binary wrote it)",
    file: process.execPath,
    args: [program],
    directory: session.directory,
    environment: {
      PLANLOCK_REQUEST: JSON.stringify({ ...request, proxy: proxyOfRequest(request, session) }),
      ...(authorities && { NODE_EXTRA_CA_CERTS: authorities }),
    },
  });
  return exitedWith(result, 0) ? textOf(outputFiles(paths, "state").stdoutFile) : undefined;
}

/**
 * The state as its backend holds it, or "" where that has none. Every command of both binaries, `state pull` too,
 * puts its own version in what it shows of a remote state. Undefined for a backend that Planlock cannot read itself.
 */
export async function storedState({ session, workspace }: Commands): Promise<string | undefined> {
  const { type, config = {} } = (await initialisedBackend(session)) ?? {};
  const { environment: variables, directory, site } = session;
  const selected = workspace ?? (variables.TF_WORKSPACE || "default");
  if (type === "local" && !site.sandboxSession.sandboxed) {
    const [place, ...rest] =
      selected === "default" ? [config.path] : [config.workspace_dir, selected, "terraform.tfstate"];
    return typeof place === "string" ? textOf(resolve(directory, place, ...rest.map(String))) : undefined;
  }
  const request =
    type === "http" ? httpRequest(config, variables) : type === "s3" && (await s3Request(config, variables, selected));
  return request ? send(request, session) : undefined;
}
