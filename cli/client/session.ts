import { FleetsyncError } from "../../shared/common/errors.ts";
import { excerpt } from "../../shared/common/text.ts";
import { DEFAULT_SUBSCRIPTION, splitPath } from "../../shared/common/resource-id.ts";
import { isLoopback } from "../../shared/providers/net/address.ts";

const DEFAULT_SCOPE = `/subscriptions/${DEFAULT_SUBSCRIPTION}/resourceGroups/default`;

export interface SignIn {
  token(): Promise<string>;
  /** What to check when the service refuses the token. */
  remedy: string;
}

function setting(name: string): string | undefined {
  return process.env[name]?.trim() || undefined;
}

function badSetting(problem: string, remedy: string): FleetsyncError {
  return new FleetsyncError("InvalidSetting", { problem, remedy });
}

/** The resource group in which short names live. */
export function currentScope(): string {
  try {
    const { scope, resource, rest } = splitPath(
      (setting("FLEETSYNC_SCOPE") ?? DEFAULT_SCOPE).split("/").filter(Boolean),
    );
    if (scope.group && !resource && rest.length === 0) return scope.id;
  } catch {
    // Refused below, in words that name the setting.
  }
  throw badSetting("FLEETSYNC_SCOPE is not a resource group's id.", `Set it to one such as ${DEFAULT_SCOPE}.`);
}

/** `flag` is the value of `--url`, for the commands that have one. */
export function serviceUrl(flag?: string): URL {
  const remedy = "Set it to the service's address, such as https://fleetsync.example.com or http://127.0.0.1:7071.";
  const [name, text] = flag === undefined ? ["FLEETSYNC_URL", setting("FLEETSYNC_URL")] : ["--url", flag.trim()];
  if (!text) throw badSetting(`${name} is not set.`, remedy);
  return urlForTokens(name, text, remedy);
}

/** An address to which a token may be sent. `name` is the setting or the flag that gave it. */
export function urlForTokens(name: string, text: string, remedy: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password || url.search || url.hash) {
    throw badSetting(`${name} is not a plain http or https URL.`, remedy);
  }
  if (url.protocol === "https:" || isLoopback(url)) return url;
  throw badSetting(`${name} would send the token to ${url.host} in clear text.`, "Use https.");
}

export function chooseSignIn(): SignIn {
  const token = setting("FLEETSYNC_TOKEN");
  if (token && !/^[\x21-\x7e]+$/.test(token)) {
    throw badSetting("FLEETSYNC_TOKEN is not one word of ASCII.", "Give the token alone, without 'Bearer'.");
  }
  if (token) {
    const remedy = "Check that FLEETSYNC_TOKEN is this service's: 'fleetsync serve' keeps it in DATA/token.";
    return { token: async () => token, remedy };
  }
  const audience = setting("FLEETSYNC_API_AUDIENCE");
  if (audience) return azureCliSignIn(audience);
  throw badSetting(
    "There is nothing to sign in with.",
    "Set FLEETSYNC_TOKEN, or run 'az login' and set FLEETSYNC_API_AUDIENCE to the service's audience.",
  );
}

export function azureCliSignIn(audience: string, remedy = "Run 'az login', and check FLEETSYNC_API_AUDIENCE."): SignIn {
  let held: Promise<{ token: string; expiresOnTimestamp: number }> | undefined;
  let askedAtMs = 0;
  async function ask(): NonNullable<typeof held> {
    askedAtMs = Date.now();
    const { AzureCliCredential } = await import("@azure/identity");
    try {
      return await new AzureCliCredential({ tenantId: setting("AZURE_TENANT_ID") }).getToken(`${audience}/.default`);
    } catch (error) {
      throw new FleetsyncError("SignInFailed", {
        problem: `The Azure CLI gave no token for '${audience}': ${excerpt((error as Error).message)}`,
        remedy,
      });
    }
  }
  return {
    async token() {
      const { expiresOnTimestamp } = await (held ??= ask());
      // A long watch outlives a token.
      if (expiresOnTimestamp < Date.now() + 60_000 && askedAtMs < Date.now() - 30_000) held = ask();
      return (await held).token;
    },
    remedy: "Check that FLEETSYNC_API_AUDIENCE is this service's, and that 'az login' was for its tenant.",
  };
}
