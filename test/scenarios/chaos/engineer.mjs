import { setTimeout as sleep } from "node:timers/promises";
import { answersTo, conclusions, summaryOf } from "../../support/people.mjs";

/** Takes one change from opening to merging, doing what its comment says. Resolves to what merged, if it did. */
export async function takeToMerge({ project, observer, random, deadline }, change, stacks) {
  const [approvals, commands] = [[], []];
  observer.approvals.set(change, approvals);
  observer.commands.set(change, commands);
  const branch = `change-${change}`;
  let version = 0;
  const push = async () => {
    version += 1;
    const files = Object.fromEntries(
      stacks.map((stack) => [`${stack}/change-${change}.tf`, observer.code(change, stack, version)]),
    );
    observer.heads.set(await project.repo.commit(branch, files), { change, stacks, version });
  };
  await push();
  const pull = await project.repo.openPull({ branch });
  observer.pulls.set(change, pull.number);

  const say = async (body) => {
    if (body === "/apply") commands.push(Date.now());
    const comment = await pull.comment("author", body);
    while (answersTo(pull, comment).length === 0 && Date.now() < deadline) await sleep(200);
    return answersTo(pull, comment)[0]?.body ?? "";
  };

  while (Date.now() < deadline) {
    await sleep(300 + random() * 700);
    const summary = summaryOf(pull);
    if (conclusions(pull.checks()).join() === "success,success") {
      // The checks can be withdrawn between the look and the click.
      if (await pull.merge().then(Boolean, () => false)) return { change, stacks, version, pull };
    } else if (/Apply outcome unknown|Apply failed|Plan failed|Nothing can be planned/.test(summary)) {
      await say("/plan");
    } else if (/Planlock: \d+ stacks? awaiting approval/.test(summary)) {
      const whim = random();
      if (whim < 0.25) await say("/apply");
      else if (whim < 0.35 && version === 1) await push();
      else {
        approvals.push({ at: Date.now(), version });
        await pull.review("reviewer", "APPROVED");
        await Promise.all([say("/apply"), ...(whim > 0.8 ? [say("/apply")] : [])]);
      }
    } else if (/Planlock: \d+ stacks? ready to apply/.test(summary)) {
      await say("/apply");
    }
  }
  console.log(`Stuck: #${pull.number}, ${conclusions(pull.checks()).join(", ")}\n${summaryOf(pull)}`);
  return undefined;
}
