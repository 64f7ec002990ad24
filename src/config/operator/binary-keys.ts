import { z } from "zod";
import { list } from "../../domain/settings/values.ts";

const KEY_REMEDY = "Give one public key as `gpg --armor --export KEY` prints it, in a block that starts with `|`.";

/** Only the shape is checked here, since the library that reads a key is loaded only for a download. */
const publicKey = z
  .string(KEY_REMEDY)
  .trim()
  .regex(/^-----BEGIN PGP PUBLIC KEY BLOCK-----\r?\n(?:(?!-----)[^])+-----END PGP PUBLIC KEY BLOCK-----$/, KEY_REMEDY);

const keys = list(publicKey, 20);

/** `binary_keys` in the operator's file: who may sign each program's downloads, beside its maker. */
export const binaryKeys = z.strictObject({ tofu: keys, terraform: keys, terragrunt: keys }).partial();
