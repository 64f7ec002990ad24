import { readBlobs } from "../../src/discovery/git/git-objects.ts";
import { checkoutTree } from "../../src/discovery/git/tree.ts";
import type { Policies } from "../../src/domain/rollouts/rollout.ts";
import type { Checked } from "../../src/domain/text/problem.ts";
import { type PinEngine, pinOnServer } from "../downloads/engine-pins.ts";
import { MAX_COMMITTED_ENGINE_BYTES } from "../engines/find-engine.ts";
import { collect, type Collection } from "../policy/collect.ts";
import { retryDelayMs } from "../runs/run.ts";
import type { WorkerContext } from "./context.ts";
import { give, type Step } from "./step.ts";

/** The repository's files that a pull request must not be able to change for its own run. */
export interface TrustedFiles {
  readEngine: (path: string) => Promise<Buffer | undefined>;
  collectPolicies: (policies: Policies) => Promise<Checked<Collection>>;
  /** An address on the App's own GitHub, where an engine's releases are looked for. */
  github?: string;
  /** Asks the server which bytes an engine's release must have. */
  pinEngine?: PinEngine;
}

/** They come from the default branch's git objects, never from the checkout, which is the pull request's. */
export const openTrustedFiles: Step<WorkerContext, { trusted: TrustedFiles }> = async ({
  stack: { code },
  run: { remote, lease, log, signal },
  services: { git, server, leaseMs },
}) => {
  const readEngine: TrustedFiles["readEngine"] = (path) =>
    git.use(remote, signal, async (repository) => {
      await repository.fetch([code.rules]);
      const tree = await repository.list(code.rules);
      const entry = tree.ok ? tree.value.get(path) : undefined;
      const isPlain = entry?.kind === "file" || entry?.kind === "executable";
      if (!isPlain || entry.size > MAX_COMMITTED_ENGINE_BYTES) return undefined;
      return (await readBlobs(repository.git, [entry.hash]))[0];
    });
  const collectPolicies: TrustedFiles["collectPolicies"] = (policies) => {
    const commit = policies.commit ?? code.rules;
    log.write(`Evaluating the policies of ${commit}: ${policies.paths.join(", ")}`);
    return git.use(remote, signal, async (repository) => {
      await repository.fetch([commit]);
      const tree = await checkoutTree(repository, commit);
      return tree.ok ? give(await collect(tree.value, policies.paths)) : tree;
    });
  };
  const pinEngine = pinOnServer(server, lease, retryDelayMs(leaseMs));
  return give({ trusted: { readEngine, collectPolicies, github: remote.cloneUrl, pinEngine } });
};
