import { z } from "zod";
import { botName } from "../../../config/yaml/fields.ts";
import type { Bot, PullFacts } from "../../../domain/pulls/facts.ts";
import { Login } from "../client/api.ts";
import type { RepositoryApi } from "../client/app.ts";
import { GitHubLagging } from "../client/failures.ts";
import { ifShown } from "../client/refusals.ts";

/**
 * Who asked a bot for a pull request. No field says so, and each agent leaves other traces. Assignees and the
 * description can be changed, so only their history is read, and whoever erased a trace counts in its place.
 */

/** Nobody asks these for a pull request, and those whom they assign are meant to review it. */
const UPDATERS = ["dependabot", "renovate"];
/** The ordinary accounts through which some agents commit. */
const AGENT_ACCOUNTS = ["claude", "codex", "copilot", "cursoragent"];
/** Its reviews start with the same event as the coding agent's work. */
const REVIEWING_APP = "copilot-pull-request-reviewer";

const Account = z.object({ login: Login, type: z.string().optional() }).nullish();

const TimelineEvent = z.object({
  event: z.string().optional(),
  actor: Account,
  assignee: Account,
  performed_via_github_app: z.object({ slug: z.string().optional() }).nullish(),
});

const AUTHORSHIP_QUERY = `query ($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      headRefOid
      body
      userContentEdits(first: 100) { nodes { diff editor { type: __typename } deletedBy { login } } }
      commits(first: 100) { nodes { commit { authors(first: 10) { nodes { email user { login } } } } } }
    }
  }
}`;

function nodes<T>(node: z.ZodType<T>): z.ZodType<T[]> {
  return z
    .object({ nodes: z.array(node.nullable()).nullable() })
    .nullable()
    .transform((connection) => (connection?.nodes ?? []).flatMap((each) => (each === null ? [] : [each])));
}

const CommitAuthor = z.object({ email: z.string().nullable(), user: Account });

const Authorship = z
  .object({
    repository: z.object({
      pullRequest: z.object({
        headRefOid: z.string(),
        body: z.string(),
        userContentEdits: nodes(
          z.object({
            diff: z.string().nullable(),
            editor: z.object({ type: z.string() }).nullable(),
            deletedBy: Account,
          }),
        ),
        commits: nodes(z.object({ commit: z.object({ authors: nodes(CommitAuthor) }) })),
      }),
    }),
  })
  .transform(({ repository }) => repository.pullRequest);
type Authorship = z.infer<typeof Authorship>;

type Pull = Pick<PullFacts, "number" | "author" | "head"> & { byBot: boolean };

/** `named` is what the agent or GitHub recorded of a request. `involved` joined in later, or erased a trace. */
interface Traces {
  named: string[];
  involved: string[];
}

function ofEvents(bot: string, events: readonly z.infer<typeof TimelineEvent>[]): Traces {
  const [named, involved]: [z.infer<typeof Account>[], z.infer<typeof Account>[]] = [[], []];
  for (const { event, actor, assignee, performed_via_github_app: app } of events) {
    if (event === "copilot_work_started" && app?.slug !== REVIEWING_APP) named.push(actor);
    if (event === "assigned" && actor?.login === bot) named.push(assignee);
    if (event === "assigned" && assignee?.login === bot) involved.push(actor);
    if (event === "head_ref_force_pushed") involved.push(actor);
  }
  const logins = (accounts: z.infer<typeof Account>[]): string[] =>
    accounts.flatMap((account) => (account && account.type !== "Bot" ? account.login : []));
  return { named: logins(named), involved: logins(involved) };
}

/**
 * Devin writes "Requested by: NAME (@LOGIN)", and Jules "started by @LOGIN". An edit's `diff` is the whole text, and the
 * oldest is the original. What a person wrote is passed over, as it could name someone else in their place.
 */
function ofDescription({ body, userContentEdits: edits }: Authorship): Traces {
  const credit = /\b(?:requested|started|triggered) by\b[^\n]{0,200}?(?<![\w.+-])@([\w-]+)(?![\w/-])/gi;
  const texts =
    edits.length === 0 ? [body] : edits.flatMap(({ editor, diff }) => (editor?.type === "Bot" && diff) || []);
  return {
    named: texts.flatMap((text) => [...text.matchAll(credit)].map(([, login = ""]) => login.toLowerCase())),
    involved: edits.flatMap(({ deletedBy }) => deletedBy?.login ?? []),
  };
}

/** `authors` has those of `Co-authored-by` too [GQL Commit.authors]. Someone's own later commit is no request. */
function ofCommits(isBot: (login: string) => boolean, { commits }: Authorship): Traces {
  const loginOf = ({ email, user }: z.infer<typeof CommitAuthor>): string[] =>
    [user?.login ?? /^(?:\d+\+)?([^@]+)@users\.noreply\./.exec(email?.toLowerCase() ?? "")?.[1] ?? []].flat();
  const [first = [], ...later] = commits.map(({ commit }) => commit.authors.flatMap(loginOf));
  // A commit's own author can be a machine user, so only a co-author whom the bot credits is known to have asked.
  const named = isBot(first[0] ?? "") ? first : [];
  return { named, involved: [...first, ...later.filter((authors) => authors.some(isBot)).flat()] };
}

async function readTraces({ api, repository }: RepositoryApi, { number, author, head }: Pull): Promise<Traces> {
  const route = "GET /repos/{owner}/{repo}/issues/{issue_number}/timeline";
  const events = await api.list(route, { issue_number: number }, z.array(TimelineEvent));
  const authorship = await api.query(
    AUTHORSHIP_QUERY,
    { owner: repository.owner, name: repository.name, number },
    Authorship,
  );
  if (authorship.headRefOid !== head) throw new GitHubLagging();
  const isBot = (login: string): boolean => [author, ...AGENT_ACCOUNTS].includes(login) || login.endsWith("[bot]");
  const all = [ofEvents(author, events), ofDescription(authorship), ofCommits(isBot, authorship)];
  const people = (kind: keyof Traces): string[] =>
    all.flatMap((traces) => traces[kind]).filter((login) => !isBot(login));
  return { named: people("named"), involved: people("involved") };
}

/** With `withAskers`, it makes two requests to find who asked the bot, unless nobody asks that kind of bot. */
export async function readBot(github: RepositoryApi, pull: Pull, withAskers: boolean): Promise<Bot | null> {
  if (!pull.byBot) return null;
  const name = botName(pull.author);
  const autoplan = github.admission.autoplanBots?.includes(name) === true;
  if ([...UPDATERS, ...(github.admission.scheduledBots ?? [])].includes(name))
    return { autoplan, askers: [], unattributed: false };
  const traces = withAskers && (await ifShown(readTraces(github, pull)));
  if (!traces) return { autoplan, askers: null, unattributed: false };
  const askers = [...new Set([...traces.named, ...traces.involved])].toSorted();
  return { autoplan, askers, unattributed: traces.named.length === 0 };
}
