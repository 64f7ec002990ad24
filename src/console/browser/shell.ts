const LOCAL = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

function localizeTimes(root: ParentNode): void {
  for (const time of root.querySelectorAll("time")) {
    time.title = time.dateTime;
    time.textContent = LOCAL.format(new Date(time.dateTime));
  }
}

/** The content security policy lets no script parse a string as markup, so the browser parses the response itself. */
function fetchView(): Promise<HTMLElement | null> {
  return new Promise((resolve) => {
    const request = new XMLHttpRequest();
    request.open("GET", location.href);
    request.setRequestHeader("x-refresh", "1");
    request.responseType = "document";
    request.timeout = 20_000;
    request.addEventListener("loadend", () => {
      resolve(request.status === 200 ? (request.responseXML?.getElementById("view") ?? null) : null);
    });
    request.send();
  });
}

function isSameKind(shown: Node, fresh: Node): boolean {
  const idOf = (node: Node): string => (node instanceof Element ? node.id : "");
  return shown.nodeName === fresh.nodeName && idOf(shown) === idOf(fresh);
}

/** Changes only what differs, so that the focus, a selection and each region's scrolling stay where they are. */
function update(shown: Node, fresh: Node): void {
  if (shown.isEqualNode(fresh)) return;
  if (!(shown instanceof Element) || !(fresh instanceof Element)) return void (shown.nodeValue = fresh.nodeValue);
  for (const name of shown.getAttributeNames()) if (!fresh.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of fresh.attributes)
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  let next = shown.firstChild;
  for (const child of Array.from(fresh.childNodes)) {
    const moved = child instanceof Element && child.id !== "" ? document.getElementById(child.id) : null;
    const kept = moved?.parentNode === shown ? moved : next !== null && isSameKind(next, child) ? next : null;
    if (kept === next) next = next?.nextSibling ?? null;
    if (kept === null || kept.nextSibling !== next) shown.insertBefore(kept ?? child, next);
    if (kept !== null) update(kept, child);
  }
  for (let left = next; left !== null; left = next) {
    next = left.nextSibling;
    left.remove();
  }
}

async function keepFresh(view: HTMLElement, warning: HTMLElement): Promise<void> {
  while (Number(view.dataset.refresh) > 0) {
    await new Promise((resolve) => setTimeout(resolve, Number(view.dataset.refresh) * 1000));
    if (document.hidden)
      await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
    const fresh = await fetchView();
    warning.hidden = fresh !== null;
    if (fresh === null) continue;
    localizeTimes(fresh);
    const focused = document.activeElement;
    update(view, fresh);
    if (focused !== document.activeElement && (focused instanceof HTMLElement || focused instanceof SVGElement))
      focused.focus({ preventScroll: true });
  }
}

localizeTimes(document);
const [view, warning] = [document.getElementById("view"), document.getElementById("stale")];
if (view !== null && warning !== null) void keepFresh(view, warning);
