import { code, plural, printable, shorten, spansOf } from "./text.ts";

const MAX_MESSAGE_LENGTH = 2000;

/** GitHub links mentions and addresses after Markdown is parsed, so escaping alone would not stop it. */
function plain(text: string): string {
  return printable(text)
    .replace(/[\\`*_[\]<>&~$]/g, "\\$&")
    .replace(/@|:(?=\/\/)|\bwww(?=\.)/gi, "$&&#8203;");
}

/** One line of Markdown in which only a message's code spans and `#123` references have any effect. */
export function prose(message: string): string {
  return spansOf(shorten(message, MAX_MESSAGE_LENGTH))
    .map((span, index, all) => {
      if (index % 2 === 1) return code(span);
      return index === all.length - 1 ? plain(span) : plain(span).replace(/\\`$/, "&#96;");
    })
    .join("")
    .trimStart()
    .replace(/^(\d+)([.)])/, "$1\\$2")
    .replace(/^[-+=]|^#(?!\d)/, "\\$&");
}

/** For places where GitHub reads HTML and not Markdown, such as a `<summary>`. */
export function htmlCode(text: string): string {
  return `<code>${printable(text).replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`)}</code>`;
}

export function bytes(text: string): number {
  return Buffer.byteLength(text);
}

/** The leading lines that fit in `budget` bytes, line ends included. */
export function fitting(lines: readonly string[], budget: number): string[] {
  let left = budget;
  const end = lines.findIndex((line) => (left -= bytes(line) + 1) < 0);
  return end === -1 ? [...lines] : lines.slice(0, end);
}

export function leftOut(count: number, noun: string): string {
  return count > 0 ? `_${plural(count, noun).replace(" ", " more ")} left out for lack of room._` : "";
}

/** A bulleted list of at most `budget` bytes and one more line, which says what it leaves out. */
export function boundedList(items: readonly string[], budget: number, noun: string): string {
  const shown = fitting(
    items.map((item) => `- ${item}`),
    budget,
  );
  return paragraphs(shown.join("\n"), leftOut(items.length - shown.length, noun));
}

export function paragraphs(...parts: string[]): string {
  return parts.filter((part) => part !== "").join("\n\n");
}
