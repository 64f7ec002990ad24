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

/** What makes an element the same one in a later copy of the page, wherever it has moved. A row goes by its first cell. */
function keyOf(element: Element): string {
  const name = element instanceof HTMLTableRowElement ? element.cells[0]?.textContent : element.ariaLabel;
  return element.id === "" ? [element.nodeName, element.classList.value, name].join(" ") : element.id;
}

/** For each of `fresh`'s child elements, the one of `shown`'s that it continues. The others are removed. */
function pairChildren(shown: Element, fresh: Element): Map<Node, Element | undefined> {
  const unpaired = new Map<string, Element[]>();
  for (const child of shown.children) unpaired.set(keyOf(child), [...(unpaired.get(keyOf(child)) ?? []), child]);
  const pairs = new Map(Array.from(fresh.children, (child) => [child, unpaired.get(keyOf(child))?.shift()]));
  for (const left of [...unpaired.values()].flat()) left.remove();
  return pairs;
}

/** Changes only what differs, so that the focus, a selection and each region's scrolling stay where they are. */
function update(shown: Node, fresh: Node): void {
  if (shown.isEqualNode(fresh)) return;
  if (!(shown instanceof Element) || !(fresh instanceof Element)) return void (shown.nodeValue = fresh.nodeValue);
  for (const name of shown.getAttributeNames()) if (!fresh.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of fresh.attributes)
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  const pairs = pairChildren(shown, fresh);
  let next = shown.firstChild;
  const dropTexts = (): void => {
    for (let text = next; text instanceof Text; text = next) {
      next = text.nextSibling;
      text.remove();
    }
  };
  for (const child of Array.from(fresh.childNodes)) {
    if (child instanceof Element) dropTexts();
    const kept = child instanceof Text && next instanceof Text ? next : pairs.get(child);
    if (kept === next) next = kept.nextSibling;
    else shown.insertBefore(kept ?? child, next);
    if (kept !== undefined) update(kept, child);
  }
  dropTexts();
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
