import { z } from "zod";
import { byName, variableName } from "../yaml/fields.ts";

/** From a variable's name to a secret's. Null takes away what an earlier entry gave. */
export type SecretMapping = Record<string, string | null>;

const VALUE_REMEDY =
  "Values do not belong in planlock.yml. Give the name of a secret in the operator's file, in quotes if it starts " +
  "with `{`. If this was a real credential, revoke it.";

/** These have the shape of a name, and a run would publish one as the name of a missing secret. */
const CREDENTIAL = /^(A[KS]IA[A-Z\d]{16}|(gh[pousr]_|github_pat_|glpat-|hv[sb]\.|xox[abp]-|AIza)[\w.-]{20,})$/;

export const SECRET_NAME = /^[A-Za-z][\w.-]{0,63}$/;

function isSecretName(text: string): boolean {
  return SECRET_NAME.test(text.replace(/\{[A-Za-z_][\w-]{0,62}\}/g, "x")) && !CREDENTIAL.test(text);
}

const secretName = z
  .string(VALUE_REMEDY)
  .refine(isSecretName, { error: VALUE_REMEDY, params: { predicate: "is not the name of a secret" } });

const IDENTITY_REMEDY = "Give the name of one of the operator's `identities`, in quotes if it starts with `{`.";

export const identityName = z
  .string(IDENTITY_REMEDY)
  .trim()
  .refine(isSecretName, { error: IDENTITY_REMEDY, params: { predicate: "is not the name of an identity" } });

/** They would steer the binary, or what Planlock starts it with, rather than prove who is running it. */
const RESERVED = new RegExp(
  `^(${[
    "PATH|HOME|PWD|SHELL|TMPDIR|TMP|TEMP|XDG_.*|PLANLOCK_.*|CHECKPOINT_DISABLE|TERRAFORM_CONFIG",
    "TF_(DATA_DIR|CLI_.*|WORKSPACE|PLUGIN_.*|LOG.*|TEMP_LOG_PATH|REATTACH_PROVIDERS|INPUT|IN_AUTOMATION)",
    "LD_.*|DYLD_.*|NODE_.*|GLIBC_TUNABLES|GCONV_PATH|LOCPATH|MALLOC_.*|GODEBUG|BASH_.*|BASHOPTS|SHELLOPTS|ENV|IFS|PS4",
    "GIT_(CONFIG.*|SSH|SSH_COMMAND|ASKPASS|DIR|WORK_TREE|EXEC_PATH|TEMPLATE_DIR|PROXY_COMMAND|TRACE.*|CURL_VERBOSE)",
    "GIT_(SSL_NO_VERIFY|ALLOW_PROTOCOL|TERMINAL_PROMPT)|SSH_ASKPASS",
  ].join("|")})$`,
);

const RESERVED_REMEDY = "Remove it: this variable would change how Planlock runs the binary.";
const NAME_REMEDY = "Use letters, digits and `_` in the name of an environment variable.";

const environmentName = z
  .string()
  // A registry's token is named after its host, which may have a hyphen or a port.
  .regex(/^([A-Za-z_]\w{0,199}|TF_TOKEN_[\w.-]{1,190}(:\d{1,5})?)$/, NAME_REMEDY)
  .refine((name) => !name.startsWith("TF_VAR_"), "Give an input variable under `secret_vars`, without `TF_VAR_`.")
  .refine((name) => !RESERVED.test(name), RESERVED_REMEDY);

/**
 * A plain value can be read and checked, so it may be one of these or an input variable, which a secret may not.
 * Teams name their environment in `ENV`, which only an interactive shell takes for a file to run.
 */
const PLAIN_ONLY = ["TF_WORKSPACE", "TF_DATA_DIR", "ENV", "NODE_ENV"];

const plainName = z
  .string()
  .regex(/^([A-Za-z_]\w{0,199}|TF_VAR_[\w-]{1,193})$/, NAME_REMEDY)
  .refine((name) => PLAIN_ONLY.includes(name) || !RESERVED.test(name), RESERVED_REMEDY);

const PLAIN_REMEDY = "Give text, in quotes if it starts with `{` or `[`.";

const plainValue = z.preprocess(
  (value) => (typeof value === "number" || typeof value === "boolean" ? String(value) : value),
  z
    .string(PLAIN_REMEDY)
    .max(10_000, "Keep it under 10,000 characters.")
    .refine((value) => !value.includes("\0"), "Take the NUL character out: no environment variable can hold one."),
);

const inputName = variableName.refine((name) => !name.startsWith("TF_VAR_"), "Remove `TF_VAR_` from the name.");

const MAX_VARIABLES = 200;

export const secretEnvironment = byName(environmentName, secretName.nullable(), MAX_VARIABLES, "variables");
export const secretVariables = byName(inputName, secretName.nullable(), MAX_VARIABLES, "variables");
export const plainEnvironment = byName(plainName, plainValue.nullable(), MAX_VARIABLES, "variables");
