/** Keeps the conversation current, and leaves alone what is being typed and which sections are open. */
async function refresh(live: HTMLElement, shown?: string): Promise<void> {
  const text = await fetch(live.dataset.live ?? "")
    .then((response) => (response.ok ? response.text() : undefined))
    .catch(() => undefined);
  if (text && text !== shown) {
    const open = [...live.querySelectorAll("details[open] > summary")].map((summary) => summary.textContent);
    live.innerHTML = text;
    for (const details of live.querySelectorAll("details"))
      details.open = open.includes(details.querySelector("summary")?.textContent ?? "");
  }
  setTimeout(() => void refresh(live, text || shown), 500);
}

const conversation = document.querySelector<HTMLElement>("[data-live]");
if (conversation) void refresh(conversation);
