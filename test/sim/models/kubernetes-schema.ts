// What the API server fills in and refuses, kind by kind.
import { sameJson, unlessEmpty, type Json } from "./json.ts";
import type { Kind, KubeObject } from "./kubernetes-kinds.ts";
import type { Cause } from "./kubernetes-status.ts";

const MAX_SECRET_BYTES = 1_048_576;
const NAME = /^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$/;
const LABEL_VALUE = /^([A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?)?$/;
const SECRET_KEY = /^(?!\.$|\.\.)[-\w.]{1,253}$/;

const REQUIRED_KEYS: Record<string, string[]> = {
  "kubernetes.io/tls": ["tls.crt", "tls.key"],
  "kubernetes.io/dockerconfigjson": [".dockerconfigjson"],
};

/** Those that fleetsync reads, or that decide whether its patch changes anything. */
const SPEC_DEFAULTS: Partial<Record<Kind, Json>> = {
  Deployment: { replicas: 1, progressDeadlineSeconds: 600 },
  StatefulSet: { replicas: 1, updateStrategy: { type: "RollingUpdate", rollingUpdate: { partition: 0 } } },
  DaemonSet: { updateStrategy: { type: "RollingUpdate", rollingUpdate: { maxUnavailable: 1, maxSurge: 0 } } },
  GitRepository: { timeout: "60s" },
  Bucket: { timeout: "60s", provider: "generic" },
  OCIRepository: { timeout: "60s", provider: "generic" },
  Kustomization: { force: false },
};

export function withDefaults(object: KubeObject): KubeObject {
  const { labels, annotations, finalizers, ownerReferences } = object.metadata;
  const metadata = {
    ...object.metadata,
    labels: unlessEmpty(labels),
    annotations: unlessEmpty(annotations),
    finalizers: unlessEmpty(finalizers),
    ownerReferences: unlessEmpty(ownerReferences),
  };
  if (object.kind === "Secret") {
    return { ...object, metadata, type: object.type || "Opaque", data: unlessEmpty(object.data) };
  }
  const defaults = SPEC_DEFAULTS[object.kind];
  return { ...object, metadata, ...(defaults && { spec: { ...defaults, ...object.spec } }) };
}

const invalidValue = (field: string, why: string): Cause => ({
  reason: "FieldValueInvalid",
  field,
  message: `Invalid value: ${why}`,
});

const forbidden = (field: string, why: string): Cause => ({
  reason: "FieldValueForbidden",
  field,
  message: `Forbidden: ${why}`,
});

/** The first reason to refuse the object, if there is one. `old` is the object that it would replace. */
export function validate(object: KubeObject, old?: KubeObject): Cause | undefined {
  const { name, uid, labels = {}, finalizers } = object.metadata;
  if (!old && !NAME.test(name)) return invalidValue("metadata.name", "must be a lowercase RFC 1123 subdomain");
  if (old && uid !== old.metadata.uid) return invalidValue("metadata.uid", "field is immutable");
  if (!Object.values(labels).every((value) => LABEL_VALUE.test(value))) {
    return invalidValue("metadata.labels", "must be a valid label of at most 63 characters");
  }
  if (old?.metadata.deletionTimestamp && finalizers?.some((each) => !old.metadata.finalizers?.includes(each))) {
    return forbidden("metadata.finalizers", "no new finalizers can be added if the object is being deleted");
  }
  if (old && !sameJson(object.roleRef, old.roleRef)) return invalidValue("roleRef", "cannot change roleRef");
  if (object.kind !== "Secret") return undefined;
  return (old && validateSecretUpdate(object, old)) ?? validateSecret(object);
}

function validateSecretUpdate(secret: KubeObject, old: KubeObject): Cause | undefined {
  if (secret.type !== old.type) return invalidValue("type", "field is immutable");
  if (!old.immutable) return undefined;
  const why = "field is immutable when `immutable` is set";
  if (!secret.immutable) return forbidden("immutable", why);
  return sameJson(secret.data, old.data) ? undefined : forbidden("data", why);
}

function validateSecret({ type, data = {} }: KubeObject): Cause | undefined {
  let bytes = 0;
  for (const [key, value] of Object.entries(data)) {
    if (!SECRET_KEY.test(key)) return invalidValue(`data[${key}]`, "must be a valid config key");
    bytes += Buffer.byteLength(value, "base64");
  }
  if (bytes > MAX_SECRET_BYTES) {
    const message = `Too long: may not be more than ${MAX_SECRET_BYTES} bytes`;
    return { reason: "FieldValueTooLong", field: "data", message };
  }
  const missing = REQUIRED_KEYS[type]?.find((key) => !(key in data));
  return missing ? { reason: "FieldValueRequired", field: `data[${missing}]`, message: "Required value" } : undefined;
}
