import { execa } from "execa";
import { type Problem, refusal, type Checked } from "../../domain/text/problem.ts";
import { code } from "../../domain/text/text.ts";
import { RepositoriesReply } from "../operator-api/replies.ts";
import { get } from "./requests.ts";

const MAX_NAMES_SHOWN = 10;

/** A remote's address may hold a token, so only its last two segments are ever kept. */
async function originName(): Promise<string | undefined> {
  const { failed, stdout } = await execa("git", ["remote", "get-url", "origin"], { reject: false });
  return failed ? undefined : /[/:]([\w-]+\/[\w.-]+?)(?:\.git)?\/*$/.exec(stdout.trim())?.[1];
}

function spelt(names: readonly string[], typed: string | undefined): string | undefined {
  return names.find((name) => name.toLowerCase() === typed?.toLowerCase());
}

/** The repository that a word names, as the server spells it, if the server knows one. */
export async function findRepository(word: string): Promise<Checked<string | undefined>> {
  const known = await get("/repos", RepositoriesReply);
  return known.ok ? { ok: true, value: spelt(known.value.repositories, word) } : known;
}

/** Gives `OWNER/REPO`: the one named, else that of the `origin` remote, else the installation's only one. */
export async function chooseRepository(
  named: string | undefined,
): Promise<Checked<{ name: string; notes: Problem[] }>> {
  if (named !== undefined) {
    return /^[\w-]+\/(?!\.\.?$)[\w.-]+$/.test(named)
      ? { ok: true, value: { name: named, notes: [] } }
      : refusal(`${code(named)} is not a repository.`, "Write it as `OWNER/REPO`.");
  }
  const [origin, known] = await Promise.all([originName(), get("/repos", RepositoriesReply)]);
  if (!known.ok) return known;
  const names = known.value.repositories;
  const here = spelt(names, origin);
  if (here !== undefined) return { ok: true, value: { name: here, notes: [] } };
  const [only] = names;
  if (only === undefined) return refusal("Planlock knows no repository yet.", "Install the App on one.");
  if (names.length > 1) {
    const shown = names.slice(0, MAX_NAMES_SHOWN).map(code).join(", ");
    return refusal("It is not clear which repository is meant.", `Name it as \`OWNER/REPO\`, such as ${shown}.`);
  }
  if (origin === undefined) return { ok: true, value: { name: only, notes: [] } };
  const summary = `Planlock does not know ${code(origin)}, so this is about ${code(only)}.`;
  return { ok: true, value: { name: only, notes: [{ summary, remedy: "" }] } };
}
