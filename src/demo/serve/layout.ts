import { html } from "hono/html";

export type Html = ReturnType<typeof html>;

export const STYLE = `
:root { color-scheme: light dark; --line: light-dark(#d1d9e0, #3d444d); --soft: light-dark(#f6f8fa, #151b23); }
body { margin: 0; font: 15px/1.5 system-ui, sans-serif; background: light-dark(#fff, #0d1117); color: light-dark(#1f2328, #f0f6fc); }
body > header { padding: .7rem 1rem; background: var(--soft); border-bottom: 1px solid var(--line); }
main { max-width: 52rem; margin: 0 auto; padding: 0 1rem 3rem; overflow-wrap: anywhere; }
a { color: light-dark(#0969da, #4493f8); }
h1 { font-weight: 500; } h3 { margin: 1rem 0; }
article, section { margin: 1rem 0; border: 1px solid var(--line); border-radius: 6px; }
article > header { padding: .5rem 1rem; background: var(--soft); border-bottom: 1px solid var(--line); border-radius: 6px 6px 0 0; }
article > div, section { padding: 0 1rem .5rem; overflow-x: auto; }
table { border-collapse: collapse; margin: 1rem 0; overflow-wrap: normal; } th, td { border: 1px solid var(--line); padding: .35rem .8rem; text-align: left; }
code { font: .88em ui-monospace, monospace; padding: .15em .35em; border-radius: 5px; background: light-dark(#818b981f, #656c7633); }
pre { padding: .8rem; background: var(--soft); overflow-x: auto; } pre code { padding: 0; background: none; }
details { margin: .5rem 0; } summary { cursor: pointer; }
textarea { display: block; box-sizing: border-box; width: 100%; margin: .4rem 0; padding: .5rem; font: inherit; }
button, select { font: inherit; padding: .3rem .8rem; } form { margin: 1rem 0; }
[role=alert] { padding: .6rem 1rem; border: 1px solid #cf222e; border-radius: 6px; }
`;

/** Keeps the conversation current, and leaves alone what is being typed and which sections are open. */
export const SCRIPT = `
const live = document.querySelector("[data-live]");
let shown;
async function refresh() {
  const text = await fetch(live.dataset.live).then((response) => response.ok && response.text()).catch(() => false);
  if (text && text !== shown) {
    const open = [...live.querySelectorAll("details[open] > summary")].map((summary) => summary.textContent);
    live.innerHTML = shown = text;
    for (const summary of live.querySelectorAll("summary")) summary.parentNode.open = open.includes(summary.textContent);
  }
  setTimeout(refresh, 500);
}
if (live) refresh();
`;

export function page(title: string, content: Html): Html {
  return html`<!doctype html>
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <title>${title}</title>
        <link rel="icon" href="data:," />
        <link rel="stylesheet" href="/pages.css" />
        <script type="module" src="/pages.js"></script>
      </head>
      <body>
        <header><a href="/">acme/infra</a> on a local stand-in for GitHub</header>
        <main>${content}</main>
      </body>
    </html>`;
}
