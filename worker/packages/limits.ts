export const MIB = 2 ** 20;

export interface PackageLimits {
  compressedBytes: number;
  unpackedBytes: number;
  entries: number;
  redirects: number;
  /** For a download with all its redirects. */
  downloadMs: number;
  silenceMs: number;
  cacheBytes: number;
}

export const PACKAGE_LIMITS: PackageLimits = {
  compressedBytes: 64 * MIB,
  unpackedBytes: 256 * MIB,
  entries: 20_000,
  redirects: 5,
  downloadMs: 5 * 60_000,
  silenceMs: 30_000,
  cacheBytes: 1024 * MIB,
};

export const SMALLER_REMEDY = "Pack only the module's own files, without providers, `.terraform` or `.git`.";
