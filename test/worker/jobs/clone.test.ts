import { cp } from "node:fs/promises";
import { join } from "node:path";
import { expect, it } from "vitest";
import { MIN_SPARED_FILES } from "../../../worker/checkout/sparse-copy.ts";
import { MIRROR } from "../binaries/bare.ts";
import { gitIn } from "../checkout/checkouts.ts";
import { HTTP_BACKEND, startBench } from "../support/bench.ts";
import { AS_IN_A_CONTAINER, publicPath, SANDBOXES } from "../support/sandboxes.ts";

const OTHERS = Object.fromEntries(Array.from({ length: MIN_SPARED_FILES }, (_, index) => [`far/${index}.txt`, "far"]));

const ASK = `set -e
[ "$(git rev-parse --show-toplevel)" = "$(cd .. && pwd -P)" ]
[ -z "$(git status --porcelain --untracked-files=no)$(git diff HEAD)$(git config core.fsmonitor)" ]
[ ! -e ../.git/hooks ] && [ "$(wc -c < ../far/run.bat)" -eq 3 ]
echo $(git describe --tags) $(git log --format=%H) $(git ls-files .. | wc -l) $(git remote get-url origin)
`;

/** Every way to a write of the packs, which are the worker's own files. */
const SPOIL = `for pack in $(find ../.git/objects/$(tr -d '"' < ../.git/objects/info/alternates) -type f); do
  echo tried >> tries
  chmod u+w $pack; echo spoilt >> $pack; ln $pack mine && chmod u+w mine && echo spoilt >> mine
done 2>/dev/null
`;

it.each([...SANDBOXES, "none"])("under %s, git answers a plan and its apply alike", async (sandbox) => {
  const bench = await startBench();
  const [mirror, provider] = [join(bench.root, "mirror"), "registry.opentofu.org/hashicorp/external"];
  await cp(join(MIRROR, provider), join(mirror, provider), { recursive: true, dereference: true });
  await bench.configure({ sandbox, provider_mirror: mirror });
  const launcher = sandbox === "user" ? AS_IN_A_CONTAINER : [];
  const strictUmask = ["sh", "-c", 'umask 077; exec "$@"', "sh"];
  await bench.workerProcess("worker", { PATH: await publicPath(bench.root) }, [...strictUmask, ...launcher]).ready();
  const repository = bench.remote.cloneUrl.replace("file://", "");
  const first = (await bench.stack({ ...OTHERS, ".gitattributes": "*.bat eol=crlf\n", "far/run.bat": "a\n" })).code
    .base;
  await gitIn(repository, "tag", "v1");
  const plan = `said=$(sh ask.sh) || exit 1
    git config core.fsmonitor true && mkdir ../.git/hooks && echo 'exit 1' > ../.git/hooks/post-index-change
    ${sandbox === "none" ? "echo tried > tries" : SPOIL}
    echo "{\\"said\\": \\"$said\\"}"`;
  const code = `${HTTP_BACKEND}
    data "external" "git" { program = ["sh", "plan.sh"] }
    resource "terraform_data" "it" {
      provisioner "local-exec" { command = "test -s tries && test \\"$(sh ask.sh)\\" = '\${data.external.git.result.said}'" }
    }
    output "said" { value = data.external.git.result.said }`;
  const stack = await bench.stack(
    { "app/main.tf": code, "app/ask.sh": ASK, "app/plan.sh": plan },
    { requireLockFile: false },
  );
  const head = stack.code.base;

  const job = await bench.planned({ ...stack, code: { rules: first, base: first, head } });
  expect(await bench.run(job)).toMatchObject({ kind: "applied" });
  const { outputs } = JSON.parse(await (await fetch(bench.states.address("app"))).text());
  const described = await gitIn(repository, "describe", "--tags");
  expect(outputs.said.value).toBe(`${described} ${head} ${first} ${MIN_SPARED_FILES + 5} ${bench.remote.cloneUrl}`);
  await gitIn(bench.root, "--git-dir=worker/git/v1/7.git", "fsck", "--full");
});
