import { html } from "hono/html";

export type Markup = ReturnType<typeof html>;

/** The frame of the pages on which a person grants or sets something. */
export function settingsPage(title: string, content: Markup): Markup {
  return html`<!doctype html>
    <html lang="en">
      <meta charset="utf-8" />
      <meta name="viewport" content="width=device-width, initial-scale=1" />
      <meta name="color-scheme" content="light dark" />
      <link rel="icon" href="data:," />
      <title>${title}</title>
      <style>
        body {
          max-width: 26rem;
          margin: 12vh auto;
          padding: 1rem;
          overflow-wrap: anywhere;
          font:
            16px/1.5 system-ui,
            sans-serif;
        }
        button,
        select,
        textarea,
        input[type="text"] {
          display: block;
          box-sizing: border-box;
          width: 100%;
          margin: 0.5rem 0;
          padding: 0.5rem;
          font: inherit;
        }
      </style>
      <h1>${title}</h1>
      ${content}
    </html>`;
}
