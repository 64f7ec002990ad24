import { readFile } from "node:fs/promises";
import { Hono, type Context } from "hono";
import { csrf } from "hono/csrf";
import { html } from "hono/html";
import { z } from "zod";
import { messageOf } from "../../domain/text/text.ts";
import type { Pull } from "../github/driving/pull.ts";
import type { Repository } from "../github/driving/repository.ts";
import { conversation } from "./conversation.ts";
import { page, type Html } from "./layout.ts";
import { PEOPLE, type ExampleRepository } from "./repository.ts";

/** markdown-it aligns a table's cells with style attributes. */
const POLICY =
  "default-src 'none'; img-src data:; style-src 'self'; style-src-attr 'unsafe-inline'; script-src 'self'; connect-src 'self'; form-action 'self'";
const MAX_COMMENT = 65_536;

const Act = z.discriminatedUnion("act", [
  z.object({ act: z.enum(["approve", "merge"]) }),
  z.object({
    act: z.literal("comment"),
    login: z.enum(Object.keys(PEOPLE)),
    body: z.string().trim().min(1).max(MAX_COMMENT),
  }),
]);

export function pullPath({ owner, name }: Repository, pull: Pull): string {
  return `/${owner}/${name}/pull/${pull.number}`;
}

function pullFor(repository: Repository, branch: string): Pull | undefined {
  return repository.pulls().find(({ description }) => description.branch === branch);
}

function listPage({ repository, proposals }: ExampleRepository): Html {
  const items = proposals.map(({ branch, title }) => {
    const pull = pullFor(repository, branch);
    return pull === undefined
      ? html`<form method="post" action="/pulls/${branch}"><button>Open a pull request: ${title}</button></form>`
      : html`<p>
          <a href="${pullPath(repository, pull)}">${title} #${pull.number}</a> ${pull.merged ? "(merged)" : ""}
        </p>`;
  });
  return page(
    "Pull requests",
    html`<h1>Pull requests</h1>
      ${items}`,
  );
}

function pullPage(repository: Repository, pull: Pull, trouble?: string): Html {
  const { title } = pull.description;
  const path = pullPath(repository, pull);
  return page(
    title,
    html`<h1>${title} #${pull.number}</h1>
      <div data-live="${path}/conversation">${conversation(pull)}</div>
      ${trouble === undefined ? "" : html`<p role="alert">${trouble}</p>`}
      <form id="act" method="post" action="${path}#act">
        <button name="act" value="approve">Approve as reviewer</button>
        <button name="act" value="merge">Merge</button>
      </form>
      <form method="post" action="${path}#act">
        <label>Add a comment<textarea name="body" rows="2" placeholder="/apply" required></textarea></label>
        <button name="act" value="comment">Comment</button>
        <label>
          as
          <select name="login">
            ${Object.keys(PEOPLE).map((login) => html`<option>${login}</option>`)}
          </select>
        </label>
      </form>`,
  );
}

function asset(file: string, type: string): (context: Context) => Promise<Response> {
  return async (context) =>
    context.body(await readFile(new URL(file, import.meta.url), "utf8"), 200, { "Content-Type": type });
}

async function perform(pull: Pull, form: unknown): Promise<void> {
  const wanted = Act.safeParse(form).data;
  if (wanted === undefined) throw new Error(`Write a comment of 1 to ${MAX_COMMENT} characters.`);
  if (wanted.act === "comment") await pull.comment(wanted.login, wanted.body);
  else if (wanted.act === "approve") await pull.review("reviewer", "APPROVED");
  else await pull.merge();
}

/** As much of GitHub's own pages as it takes to see a pull request through. Anyone on this machine may be anyone. */
export function pullRequestPages(served: ExampleRepository): Hono {
  const { repository, proposals } = served;
  const home = `/${repository.owner}/${repository.name}`;
  const show = (context: Context, content: Html, status: 200 | 422 = 200): Response | Promise<Response> =>
    context.html(content, status, { "Content-Security-Policy": POLICY, "Cache-Control": "no-store" });
  const withPull =
    (handle: (context: Context, pull: Pull) => Response | Promise<Response>) =>
    (context: Context): Response | Promise<Response> => {
      const pull = repository.pull(Number(context.req.param("number")));
      return pull === undefined ? context.notFound() : handle(context, pull);
    };

  return new Hono()
    .get("/pages.css", asset("styles/pages.css", "text/css"))
    .get("/pages.js", asset("browser/pages.js", "text/javascript"))
    .on("GET", ["/", home], (context) => show(context, listPage(served)))
    .post("/pulls/:branch", csrf(), async (context) => {
      const proposal = proposals.find(({ branch }) => branch === context.req.param("branch"));
      if (proposal === undefined) return context.notFound();
      const pull = pullFor(repository, proposal.branch) ?? (await repository.openPull(proposal));
      return context.redirect(pullPath(repository, pull), 303);
    })
    .get(
      `${home}/pull/:number`,
      withPull((context, pull) => show(context, pullPage(repository, pull))),
    )
    .get(
      `${home}/pull/:number/conversation`,
      withPull((context, pull) => show(context, conversation(pull))),
    )
    .post(
      `${home}/pull/:number`,
      csrf(),
      withPull(async (context, pull) =>
        perform(pull, await context.req.parseBody()).then(
          () => context.redirect(`${pullPath(repository, pull)}#act`, 303),
          (error: unknown) => show(context, pullPage(repository, pull, messageOf(error)), 422),
        ),
      ),
    );
}
