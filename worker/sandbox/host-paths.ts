import { isAbsolute, resolve } from "node:path";
import {
  type Environment,
  given,
  recordsDirectory,
  type WorkerSettings,
} from "../../src/config/environment/environment.ts";
import type { OperatorSettings } from "../../src/config/operator/operator.ts";
import { which } from "../../src/toolchain/which.ts";
import { CERTIFICATE_VARIABLES } from "../engines/environment.ts";
import { SERVICE_ACCOUNT_TOKEN } from "../secrets/vault-settings.ts";

/** The paths on the worker's machine that a sandbox shows or hides. A path need not exist. */
export interface HostPaths {
  /** The worker's `PATH`. */
  path: string;
  /** What a stack's `binary` can name. */
  binaries: () => string[];
  /** Runs read these, and must not write them. */
  shared: string[];
  dataDir: string;
  /** Runs must not read these. */
  secret: string[];
}

const NAMES_A_SECRET_FILE =
  /^(PRIVATE_KEY_PATH|VAULT_\w+_FILE|AZURE_FEDERATED_TOKEN_FILE|GOOGLE_APPLICATION_CREDENTIALS|AWS_(SHARED_CREDENTIALS|WEB_IDENTITY_TOKEN|CONTAINER_AUTHORIZATION_TOKEN)_FILE)$/;

export function hostPathsOf(
  { dataDir, operatorFile, databasePaths = [] }: Pick<WorkerSettings, "dataDir" | "operatorFile" | "databasePaths">,
  { binaries, providerMirror, pluginCacheDir, secrets }: OperatorSettings,
  environment: Environment,
): HostPaths {
  const path = environment.PATH ?? "";
  const values = (names: readonly string[]): string[] => names.flatMap((name) => given(environment, name) ?? []);
  return {
    path,
    binaries: () => [...["tofu", "terraform"].flatMap((name) => which(name, path) ?? []), ...binaries],
    shared: [
      ...(providerMirror?.kind === "directory" ? [providerMirror.path] : []),
      ...(pluginCacheDir === null ? [] : [pluginCacheDir]),
      ...values(CERTIFICATE_VARIABLES)
        .flatMap((list) => list.split(":"))
        .filter(isAbsolute),
    ],
    dataDir,
    secret: [
      dataDir,
      recordsDirectory(environment),
      ...databasePaths,
      ".env",
      SERVICE_ACCOUNT_TOKEN,
      ...(operatorFile === undefined ? [] : [operatorFile]),
      ...[...secrets.values()].flatMap(({ ref }) => (ref.kind === "file" ? [ref.path] : [])),
      ...values(Object.keys(environment).filter((name) => NAMES_A_SECRET_FILE.test(name))),
    ].map((file) => resolve(file)),
  };
}

/** With the further programs and directories that one run's engine needs. */
export function withPrograms(host: HostPaths, needs: readonly string[]): HostPaths {
  return { ...host, binaries: () => [...host.binaries(), ...needs] };
}
