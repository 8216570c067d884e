import { z } from "zod";
import { clusterOf } from "../../../clusters/host/host.ts";
import { openNomadHost } from "../../../clusters/nomad/host.ts";
import { plainName } from "../../../clusters/nomad/names.ts";
import { FleetsyncError } from "../../../common/errors.ts";
import { duration, filledIn, unchecked } from "../../../delivery/nomad-object/wire.ts";
import { nomadPath } from "../../../providers/nomad/calls.ts";
import { defineNomadObject, type ObjectAction } from "../children/define-object.ts";
import { description, flag, freeName, pem, sourceText, textMap, word, words } from "./fields.ts";

/** Nomad links to a policy or a role by an object. A plain name stands for one. */
function links(link: z.ZodType): z.ZodArray {
  return z.array(z.preprocess((given) => (typeof given === "string" ? { name: given } : given), link)).max(500);
}

export const aclPolicies = defineNomadObject({
  collection: "aclPolicies",
  noun: "ACL policy",
  writeRight: "own",
  name: plainName,
  fields: {
    description,
    rules: sourceText,
    jobAcl: z.strictObject({ namespace: plainName, jobId: word, group: word, task: word }).partial().optional(),
  },
  list: { path: "/v1/acl/policies" },
  path: "/v1/acl/policy",
});

export const aclRoles = defineNomadObject({
  collection: "aclRoles",
  noun: "ACL role",
  writeRight: "own",
  name: plainName,
  fields: { description, policies: links(z.strictObject({ name: plainName })).min(1) },
  list: { path: "/v1/acl/roles" },
  path: "/v1/acl/role",
  keyField: "ID",
  generatedKey: true,
  shows: ["id"],
});

/** The secret is fetched from Nomad for each call, and never stored. */
const listSecret: ObjectAction = {
  right: "own",
  input: z.strictObject({}),
  async run(resource, _request, context) {
    const { client } = await openNomadHost(clusterOf(resource), context);
    const accessorId = resource.state?.delivered?.key;
    const token =
      accessorId &&
      (await client.find<{ SecretID: string }>({
        what: "read the token",
        path: nomadPath`/v1/acl/token/${accessorId}`,
      }));
    if (token) return { reply: { accessorId, secretId: token.SecretID } };
    const problem = `The token '${resource.name}' is not in Nomad now.`;
    throw new FleetsyncError("TokenNotIssued", { problem, remedy: "Look at its provisioningState.", status: 409 });
  },
};

export const aclTokens = defineNomadObject(
  {
    collection: "aclTokens",
    noun: "ACL token",
    writeRight: "own",
    name: freeName,
    fields: {
      type: z.enum(["client", "management"]).default("client"),
      policies: z.array(plainName).max(500).optional(),
      roles: links(
        z
          .strictObject({ id: filledIn(word), name: filledIn(plainName) })
          .refine(({ id, name }) => (id === undefined) !== (name === undefined), "must have either an id or a name"),
      ).optional(),
      global: flag,
      expirationTtl: unchecked(duration),
      expirationTime: unchecked(z.iso.datetime({ offset: true })),
    },
    createOnly: ["global", "expirationTtl", "expirationTime"],
    list: { path: "/v1/acl/tokens" },
    path: "/v1/acl/token",
    keyField: "AccessorID",
    generatedKey: true,
    // An update must repeat the expiry exactly as Nomad has it.
    write: (body, live, path) => ({
      path,
      body: live ? { ...body, ExpirationTTL: live.ExpirationTTL, ExpirationTime: live.ExpirationTime } : body,
    }),
    shows: ["accessorId", "createTime", "expirationTime"],
  },
  { listSecret },
);

const clientAssertion = z.strictObject({
  audience: filledIn(z.array(word).max(500)),
  keySource: z.enum(["nomad", "client_secret", "private_key"]).optional(),
  keyAlgorithm: filledIn(word),
  extraHeaders: textMap.optional(),
  privateKey: z
    .strictObject({
      pemKey: unchecked(pem),
      pemKeyFile: word.optional(),
      keyIdHeader: filledIn(word),
      keyId: word.optional(),
      pemCert: pem.optional(),
      pemCertFile: word.optional(),
    })
    .optional(),
});

const OIDC_PROVIDER = ["config.oidcDiscoveryUrl", "config.discoveryCaPem"] as const;

export const aclAuthMethods = defineNomadObject({
  collection: "aclAuthMethods",
  noun: "auth method",
  writeRight: "own",
  name: plainName,
  fields: {
    type: z.enum(["OIDC", "JWT"]),
    tokenLocality: z.enum(["local", "global"]).default("local"),
    // Spelt out, since an update that omits it would keep the former value.
    tokenNameFormat: word.default("${auth_method_type}-${auth_method_name}"),
    maxTokenTtl: duration,
    default: flag,
    config: z.strictObject({
      jwtValidationPubKeys: z.array(pem).max(100).optional(),
      jwksUrl: word.optional(),
      jwksCaCert: pem.optional(),
      oidcDiscoveryUrl: word.optional(),
      oidcClientId: word.optional(),
      oidcClientSecret: unchecked(word),
      oidcClientAssertion: clientAssertion.optional(),
      oidcEnablePkce: flag,
      oidcDisableUserInfo: flag,
      oidcScopes: words,
      boundAudiences: words,
      boundIssuer: words,
      allowedRedirectUris: words,
      discoveryCaPem: z.array(pem).max(100).optional(),
      signingAlgs: words,
      expirationLeeway: duration.optional(),
      notBeforeLeeway: duration.optional(),
      clockSkewLeeway: duration.optional(),
      claimMappings: textMap.optional(),
      listClaimMappings: textMap.optional(),
      verboseLogging: flag,
    }),
  },
  writeOnly: {
    "config.oidcClientSecret": OIDC_PROVIDER,
    "config.oidcClientAssertion.privateKey.pemKey": OIDC_PROVIDER,
  },
  hidesChanges: true,
  list: { path: "/v1/acl/auth-methods" },
  path: "/v1/acl/auth-method",
});

export const aclBindingRules = defineNomadObject({
  collection: "aclBindingRules",
  noun: "binding rule",
  writeRight: "own",
  name: freeName,
  fields: {
    description,
    authMethod: plainName,
    selector: z.string().max(4000).optional(),
    bindType: z.enum(["role", "policy", "management"]),
    bindName: word.optional(),
  },
  createOnly: ["authMethod"],
  list: { path: "/v1/acl/binding-rules" },
  path: "/v1/acl/binding-rule",
  keyField: "ID",
  generatedKey: true,
  identifiedBy: ["authMethod", "selector", "bindType", "bindName"],
  shows: ["id"],
});
