import { expect, test } from "vitest";
import { parseCommand } from "../../../src/domain/commands/syntax.ts";
import { forgetAnsweredCommands, withInbox } from "../../../src/domain/pulls/forget-commands.ts";
import { emptyRecord } from "../../../src/domain/pulls/pull-request-record.ts";

function answered(id, body, more = {}) {
  return { id, request: parseCommand(body), progress: { kind: "answered" }, accepted: true, reacted: true, ...more };
}

test("a record keeps only the commands that are open, may get a late result, or that a rule looks back at", () => {
  const kept = [
    answered("last plan of all", "/plan"),
    answered("last plan", "/plan b"),
    answered("last cancel", "/cancel"),
    answered("unanswered", "/apply", { progress: { kind: "answering" } }),
    answered("no reaction yet", "/apply", { reacted: false }),
    answered("has a lost run", "/apply"),
    answered("has a late result", "/apply", { lateResults: [] }),
    answered("last apply", "/apply"),
    answered("last probe", "/probe"),
  ];
  const earlier = ["/plan", "/plan a", "/cancel", "/apply"].map((body) => answered(body, body));
  const refused = ["/plan", "/cancel"].map((body) => answered(`refused ${body}`, body, { accepted: false }));
  const runs = [{ phase: "lost", task: { kind: "apply", commandId: "has a lost run" } }];
  const record = { ...emptyRecord(), commands: [...earlier, ...kept, ...refused], runs, forgottenCommands: 1 };
  forgetAnsweredCommands(record);
  expect(record).toMatchObject({ commands: kept, forgottenCommands: 7 });
});

test("a pass that read the inbox before another dropped commands cannot run them again", () => {
  const inbox = { commands: [{ id: "1", request: parseCommand("/apply") }], forgottenBefore: 2 };
  expect(withInbox({ ...emptyRecord(), forgottenCommands: 2 }, inbox).commands).toMatchObject([{ id: "1" }]);
  expect(() => withInbox({ ...emptyRecord(), forgottenCommands: 3 }, inbox)).toThrow("Another reconcile");
});
