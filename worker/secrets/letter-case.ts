/** `lower`, `upper` and `title` change one character at a time and never a text's length, unlike JavaScript's own. */

function mapped(text: string, change: (text: string) => string): string {
  return text.replace(/\p{ASCII}+|\p{Cased}/gu, (part) => {
    const changed = change(part);
    return changed.length === part.length ? changed : part;
  });
}

export function upper(text: string): string {
  return mapped(text, (part) => part.toUpperCase());
}

export function lower(text: string): string {
  return mapped(text, (part) => (part === "İ" ? "i" : part.toLowerCase()));
}

/** The same for a text in any letter case, with each character in its place. */
export function caseless(text: string): string {
  return /\P{ASCII}/u.test(text) ? lower(upper(text)) : text.toLowerCase();
}
