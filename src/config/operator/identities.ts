import { z } from "zod";
import { duration } from "../../domain/settings/values.ts";
import { DEFAULT_POOL } from "../../domain/stacks/pool.ts";
import { code } from "../../domain/text/text.ts";
import { pools } from "../yaml/fields.ts";
import { refuse } from "../yaml/schema-issues.ts";
import { grantKeys } from "./grants.ts";
import { SECRET_NAME } from "./secret-fields.ts";

/** A signing key stays published for this long after its last token. */
export const MAX_TOKEN_TTL_MS = 3_600_000;
const DEFAULT_TOKEN_TTL_MS = 600_000;

export const CLOUDS = ["aws", "gcp", "azure", "vault"] as const;
export type Cloud = (typeof CLOUDS)[number];

const MACHINE_ROLES = ["irsa", "eks-pod-identity", "ecs", "ec2", "gke", "gce", "aks", "azure-vm"] as const;

/** How a worker's machine has its own role. It is named, so that a pod which lacks its role never gets its node's. */
export const MachineRole = z.enum(MACHINE_ROLES, `Choose from ${MACHINE_ROLES.map(code).join(", ")}.`);
export type MachineRole = z.infer<typeof MachineRole>;

export const CLOUD_OF: Readonly<Record<MachineRole, Cloud>> = {
  irsa: "aws",
  "eks-pod-identity": "aws",
  ecs: "aws",
  ec2: "aws",
  gke: "gcp",
  gce: "gcp",
  aks: "azure",
  "azure-vm": "azure",
};

/** No shape here admits a quote or a space: the doctor prints these values in commands to paste. */
function shaped(shape: RegExp, remedy: string): z.ZodType<string> {
  return z
    .string(remedy)
    .transform((value) => value.trim())
    .refine((value) => value.length <= 500 && shape.test(value), remedy);
}

const audience = shaped(/^[\w.:/@=+-]{1,255}$/, "Use letters, digits and `.:/@=+_-`, up to 255.");
const roleArn = shaped(
  /^arn:aws[a-z-]*:iam::\d{12}:role\/[\w+=,.@/-]+$/,
  "Give a role's ARN, such as `arn:aws:iam::111111111111:role/plan`.",
);
const serviceAccount = shaped(/^[\w.-]+@[\w.-]+\.gserviceaccount\.com$/, "Give the service account's email address.");
const guid = shaped(/^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i, "Give the ID as Azure shows it, a GUID.");
const vaultName = shaped(/^\w[\w.-]*$/, "Use letters, digits, `.`, `_` and `-`.");
const vaultPath = shaped(/^\/?\w[\w.-]*(\/\w[\w.-]*)*\/?$/, "Use letters, digits, `/`, `.`, `_` and `-`.");

const aws = z
  .strictObject({ plan_role: roleArn.optional(), apply_role: roleArn.optional(), audience: audience.optional() })
  .transform((keys) => ({
    audience: keys.audience ?? "sts.amazonaws.com",
    roles: { plan: keys.plan_role, apply: keys.apply_role },
  }));

const gcp = z
  .strictObject({
    provider: shaped(
      /^((https:)?\/\/iam\.googleapis\.com\/)?projects\/\d+\/locations\/global\/workloadIdentityPools\/[a-z\d-]+\/providers\/[a-z\d-]+$/,
      "Write `projects/NUMBER/locations/global/workloadIdentityPools/POOL/providers/NAME`, with the project's number.",
    ).transform((name) => name.slice(name.indexOf("projects/"))),
    plan_service_account: serviceAccount.optional(),
    apply_service_account: serviceAccount.optional(),
  })
  .transform(({ provider, ...keys }) => ({
    provider,
    audience: `https://iam.googleapis.com/${provider}`,
    roles: { plan: keys.plan_service_account, apply: keys.apply_service_account },
  }));

const azure = z
  .strictObject({
    tenant_id: guid,
    subscription_id: guid.optional(),
    plan_client_id: guid.optional(),
    apply_client_id: guid.optional(),
    audience: audience.optional(),
  })
  .transform((keys) => ({
    tenantId: keys.tenant_id,
    subscriptionId: keys.subscription_id,
    audience: keys.audience ?? "api://AzureADTokenExchange",
    roles: { plan: keys.plan_client_id, apply: keys.apply_client_id },
  }));

const ADDRESS_REMEDY = "Give Vault's `https://` address, without credentials or a query.";

const vault = z
  .strictObject({
    address: shaped(/^https?:\/\/[\w.:[\]-]+(\/[\w.-]*)*$/, ADDRESS_REMEDY)
      .refine((address) => URL.canParse(address), ADDRESS_REMEDY)
      .transform((address) => address.replace(/\/+$/, "")),
    namespace: vaultPath.optional(),
    mount: vaultPath.transform((mount) => mount.replace(/^\/?(auth\/)?|\/$/g, "")).optional(),
    plan_role: vaultName.optional(),
    apply_role: vaultName.optional(),
    audience: audience.optional(),
  })
  .transform(({ address, namespace, ...keys }) => ({
    address,
    namespace,
    mount: keys.mount ?? "jwt",
    audience: keys.audience ?? "vault",
    roles: { plan: keys.plan_role, apply: keys.apply_role },
  }));

/** What follows `plan_` and `apply_` in each cloud's keys. GCP can grant a token access without a service account. */
const ROLE_KEYS = [
  ["aws", "role"],
  ["azure", "client_id"],
  ["vault", "role"],
] as const;

const identity = z
  .strictObject({
    ...grantKeys,
    pools: pools.optional(),
    token_ttl: duration("1h").optional(),
    audience: audience.optional(),
    aws: aws.optional(),
    gcp: gcp.optional(),
    azure: azure.optional(),
    vault: vault.optional(),
    machine: MachineRole.optional(),
  })
  .transform(({ token_ttl: tokenTtlMs = DEFAULT_TOKEN_TTL_MS, ...keys }, context) => {
    const { machine, phases } = keys;
    if ([keys.audience, machine, ...CLOUDS.map((cloud) => keys[cloud])].every((each) => each === undefined))
      refuse(context, "Add `aws`, `gcp`, `azure`, `vault`, `audience` or `machine`.", "gives a run nothing");
    if (machine !== undefined && keys[CLOUD_OF[machine]] !== undefined)
      refuse(context, "Keep one of them.", `stands beside ${code(CLOUD_OF[machine])}`, ["machine"]);
    for (const [cloud, suffix] of ROLE_KEYS) {
      for (const phase of phases.filter((each) => keys[cloud] && keys[cloud].roles[each] === undefined))
        refuse(context, `Give it, or leave ${code(phase)} out of \`phases\`.`, "is missing", [
          cloud,
          `${phase}_${suffix}`,
        ]);
    }
    // planlock.yml chooses a stack's pool, and must not thereby choose whose role it gets.
    const ownPools = machine && { plan: DEFAULT_POOL, apply: DEFAULT_POOL };
    return { ...keys, pools: keys.pools ?? ownPools, tokenTtlMs };
  });

/** `roles` holds what each phase acts as: a role, a service account or a client id. */
export type Identity = z.infer<typeof identity>;

export const identities = z.record(
  z.string().regex(SECRET_NAME, "Use letters, digits, `.`, `_` and `-`, from a letter."),
  identity,
);

/** False for an identity that is only a machine's role. */
export function hasTokens(of: Identity): boolean {
  return of.audience !== undefined || CLOUDS.some((cloud) => of[cloud] !== undefined);
}
