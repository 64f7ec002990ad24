import type { Environment } from "../../../src/config/environment/environment.ts";
import type { Secret } from "../../../src/config/operator/operator.ts";
import { secretRef } from "../../../src/config/operator/secret-refs.ts";
import { settingsOf } from "../../../src/config/repository/resolve.ts";
import type { Settings } from "../../../src/domain/stacks/stack.ts";
import { Secrets, type SecretsRequest } from "../../../worker/secrets/secrets.ts";

type Definition = string | (Partial<Omit<Secret, "ref">> & { ref: string });

/** A worker's secrets, each granted to all of `acme` unless it says otherwise. */
export function worker(definitions: Record<string, Definition>, environment: Environment = {}) {
  const entries = Object.entries(definitions).map(([name, definition]): [string, Secret] => {
    const { ref, ...grant } = typeof definition === "string" ? { ref: definition } : definition;
    return [
      name,
      { repos: ["acme/*"], stacks: ["**"], phases: ["plan", "apply"], ...grant, ref: secretRef.parse(ref) },
    ];
  });
  const secrets = new Secrets(new Map(entries), environment);

  function run() {
    const log: string[] = [];
    const own = secrets.forRun({ write: (text) => log.push(text) });
    return { ...readerOf(own), log, release: () => own.release() };
  }
  return { ...readerOf(secrets), run };
}

function readerOf(secrets: Secrets) {
  function resolve(
    settings: Partial<Settings>,
    {
      path = "live/app",
      target,
      signal = new AbortController().signal,
      ...more
    }: Partial<SecretsRequest> & { path?: string; target?: string; signal?: AbortSignal } = {},
  ) {
    const stack = {
      path,
      target: target === undefined ? null : { name: target },
      settings: { ...settingsOf({}, { stack: path, owner: "acme", repo: "infra" }), ...settings },
    };
    return secrets.resolve({ repository: { owner: "Acme", name: "Infra" }, stack, phase: "plan", ...more }, signal);
  }

  /** One secret's value, or what is published in its place. */
  async function read(name: string): Promise<string | undefined> {
    const result = await resolve({ env: { A: name } });
    return result.ok ? result.value.environment.A : result.problems.map(({ summary }) => summary).join();
  }
  return { resolve, read };
}
