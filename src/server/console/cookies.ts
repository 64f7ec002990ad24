import type { Context } from "hono";
import { getCookie, setCookie } from "hono/cookie";

/** Behind HTTPS the `__Host-` prefix keeps a sibling domain from planting one. */
export class Cookies {
  readonly #secure: boolean;

  constructor(url: string) {
    this.#secure = url.startsWith("https:");
  }

  get(context: Context, name: string): string | undefined {
    return getCookie(context, this.#full(name));
  }

  /** Lax and not Strict, since people arrive by links from GitHub. */
  set(context: Context, name: string, value: string, seconds: number): void {
    const options = { path: "/", httpOnly: true, secure: this.#secure, maxAge: seconds };
    setCookie(context, this.#full(name), value, { ...options, sameSite: "Lax" });
  }

  clear(context: Context, name: string): void {
    this.set(context, name, "", 0);
  }

  #full(name: string): string {
    return `${this.#secure ? "__Host-" : ""}planlock-${name}`;
  }
}

export const SESSION_COOKIE = "session";
