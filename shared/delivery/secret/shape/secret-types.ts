import { FleetsyncError } from "../../../common/errors.ts";
import { isObject } from "../../../common/json.ts";

export const TLS_TYPE = "kubernetes.io/tls";
const DOCKER_TYPE = "kubernetes.io/dockerconfigjson";
const SSH_TYPE = "kubernetes.io/ssh-auth";

/** Each type needs one key from each of its lists. */
const NEEDED_KEYS = new Map<string, string[][]>([
  ["Opaque", []],
  [TLS_TYPE, [["tls.crt"], ["tls.key"]]],
  [DOCKER_TYPE, [[".dockerconfigjson"]]],
  ["kubernetes.io/basic-auth", [["username", "password"]]],
  [SSH_TYPE, [["ssh-privatekey"]]],
]);

export const SECRET_TYPES = [...NEEDED_KEYS.keys()];

/** Such as `the target key ssh-privatekey`, unless the type has the keys that it needs. */
export function keysNeeded(secretType: string, has: (key: string) => boolean): string | undefined {
  const needed = NEEDED_KEYS.get(secretType) ?? [];
  if (needed.every((choices) => choices.some(has))) return undefined;
  return `the target key${needed.length > 1 ? "s" : ""} ${needed.map((choices) => choices.join(" or ")).join(" and ")}`;
}

/** For every type but TLS. `nameValue` gives the subject of a sentence about one key's value. */
export function checkTypedData(
  secretType: string,
  data: ReadonlyMap<string, Buffer>,
  nameValue: (key: string) => string,
): void {
  const needed = keysNeeded(secretType, (key) => data.has(key));
  if (needed) throw invalidData(`A ${secretType} Secret needs ${needed}.`);
  if (secretType === SSH_TYPE && !data.get("ssh-privatekey")?.length) {
    throw invalidData(`${nameValue("ssh-privatekey")} is empty.`);
  }
  if (secretType === DOCKER_TYPE && !isDockerConfig(String(data.get(".dockerconfigjson")))) {
    throw invalidData(`${nameValue(".dockerconfigjson")} is not a JSON object with the object 'auths' in it.`);
  }
}

function isDockerConfig(text: string): boolean {
  try {
    const config: unknown = JSON.parse(text);
    return isObject(config) && isObject(config.auths);
  } catch {
    return false;
  }
}

function invalidData(problem: string): FleetsyncError {
  return new FleetsyncError("InvalidSecretData", { problem, remedy: "Correct the value, or how the key is made." });
}
