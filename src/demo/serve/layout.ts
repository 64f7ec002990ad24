import { html } from "hono/html";

export type Html = ReturnType<typeof html>;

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
