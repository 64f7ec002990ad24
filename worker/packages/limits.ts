export const MIB = 2 ** 20;

export const PACKAGE_LIMITS = {
  compressedBytes: 64 * MIB,
  unpackedBytes: 256 * MIB,
  entries: 20_000,
  redirects: 5,
  /** For a download with all its redirects. */
  downloadMs: 5 * 60_000,
  silenceMs: 30_000,
  cacheBytes: 1024 * MIB,
};
export type PackageLimits = typeof PACKAGE_LIMITS;

export const SMALLER_REMEDY = "Pack only the module's own files, without providers, `.terraform` or `.git`.";
