import { z } from "zod";

export type Product = "tofu" | "terraform" | "terragrunt";

/** Each ends in a slash. */
export type BinaryMirrors = Readonly<Partial<Record<Product, string | undefined>>>;

/** The one spelling of an exact version, or undefined for anything else, such as `latest` or a range. */
export function exactVersion(text: string): string | undefined {
  return /^v?(\d{1,4}\.\d{1,4}\.\d{1,4}(?:-[A-Za-z\d][A-Za-z\d.-]{0,38})?)$/.exec(text.trim())?.[1];
}

const VERSION_REMEDY = "Give an exact version with three numbers, such as `1.11.5`.";

export const version = z
  .string(VERSION_REMEDY)
  .refine((text) => exactVersion(text) !== undefined, VERSION_REMEDY)
  .transform((text) => exactVersion(text) ?? text);

const MIRROR_REMEDY = "Give an `https://` address without credentials or a query. `http://` is for this machine only.";

/** The checksums come from the same place as the files, so nothing but TLS vouches for either. */
const mirror = z.string(MIRROR_REMEDY).transform((value, context) => {
  const url = URL.canParse(value) ? new URL(value) : undefined;
  const isLoopback = url?.protocol === "http:" && /^(localhost|127(\.\d+){3}|\[::1\])$/.test(url.hostname);
  if ((url?.protocol === "https:" || isLoopback) && `${url.username}${url.password}${url.search}${url.hash}` === "") {
    return url.href.replace(/\/?$/, "/");
  }
  context.addIssue({ code: "custom", message: MIRROR_REMEDY });
  return z.NEVER;
});

export const binaryMirrors = z.strictObject({ tofu: mirror, terraform: mirror, terragrunt: mirror }).partial();
