const PAUSE_MS = 500;
const RETRY_MS = 2000;
/** A server that has gone without closing its connection would hold the request, and the log, for ever. */
const TIMEOUT_MS = 30_000;
/** Twice what a finished log keeps. */
const MAX_CHARACTERS = 8 * 1024 * 1024;
const LINES_PER_PIECE = /(?:[^\n]*\n){1,500}|[^\n]+/g;

interface Part {
  text: string;
  whole: boolean;
  next: number | null;
  notice: string | null;
}

/**
 * Adds the text in pieces, so that the browser lays out only those in sight, and scrolls to the end unless the reader
 * has scrolled away. Returns how many characters are shown, given that `shown` were before.
 */
function show(log: HTMLElement, shown: number, { text, whole }: Part): number {
  const following = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
  const { textContent } = log;
  const continues = !whole || text.startsWith(textContent);
  if (!continues) log.replaceChildren();
  const added = whole && continues ? text.slice(textContent.length) : text;
  for (const piece of added.match(LINES_PER_PIECE) ?? []) log.appendChild(document.createElement("span")).append(piece);
  let characters = whole ? text.length : shown + added.length;
  for (let first = log.firstChild; characters > MAX_CHARACTERS && first !== null; first = log.firstChild) {
    characters -= first.textContent?.length ?? 0;
    first.remove();
  }
  if (following) log.scrollTop = log.scrollHeight;
  return characters;
}

/** Each request says where to go on from and is checked for access afresh, so any server may answer any of them. */
async function follow(log: HTMLElement, notice: HTMLElement): Promise<void> {
  const say = (message: string | null): void => {
    notice.textContent = message;
    notice.hidden = message === null;
  };
  let shown = 0;
  for (let from: number | null = 0; from !== null;) {
    const address: string = `${log.dataset.source}?from=${from}`;
    const response = await fetch(address, { signal: AbortSignal.timeout(TIMEOUT_MS) }).catch(() => undefined);
    if (response !== undefined && [401, 403, 404].includes(response.status))
      return say("You can no longer read this log. Reload the page to sign in again.");
    const part: Part | undefined = response?.ok ? await response.json().catch(() => undefined) : undefined;
    say(
      part === undefined
        ? "The server or its storage does not answer, so this log may be behind. Trying again."
        : part.notice,
    );
    if (part !== undefined && part.text !== "") shown = show(log, shown, part);
    if (part !== undefined) from = part.next;
    if ((part?.text.length ?? 0) < 64 * 1024)
      await new Promise((resolve) => setTimeout(resolve, part ? PAUSE_MS : RETRY_MS));
  }
}

const [log, notice] = [document.getElementById("log"), document.getElementById("notice")];
if (log !== null && notice !== null) void follow(log, notice);
