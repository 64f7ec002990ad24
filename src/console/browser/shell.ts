const LOCAL = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

function localizeTimes(root: ParentNode): void {
  for (const time of root.querySelectorAll("time")) {
    time.title = time.dateTime;
    time.textContent = LOCAL.format(new Date(time.dateTime));
  }
}

localizeTimes(document);
