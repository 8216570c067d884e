// What shared/ may not reach for by itself, as options of ESLint's no-restricted-* rules.

const USE_RUNTIME = "Time and chance come from the `Runtime`, so that the simulator can replay them.";
const USE_SETTINGS = "The process is the host's. Take what is needed from the settings or the `Runtime`.";
const USE_PORTS = "Take a client from `context.ports`, so that the simulator can give another.";

const TIMERS = ["Timeout", "Interval", "Immediate"].flatMap((kind) => [`set${kind}`, `clear${kind}`]);
const OF_PROCESS = ["hrtime", "uptime", "pid", "env", "nextTick"];

export const AMBIENT = {
  globals: [
    ...[...TIMERS, "performance", "crypto"].map((name) => ({ name, message: USE_RUNTIME })),
    ...["globalThis", "global"].map((name) => ({ name, message: "Name the global itself, so that it is checked." })),
  ],
  properties: [
    { object: "Date", property: "now", message: USE_RUNTIME },
    { object: "Math", property: "random", message: USE_RUNTIME },
    { object: "AbortSignal", property: "timeout", message: USE_RUNTIME },
    ...OF_PROCESS.map((property) => ({ object: "process", property, message: USE_SETTINGS })),
  ],
  modules: [
    { regex: "^(node:)?(timers|timers/promises|perf_hooks)$", message: USE_RUNTIME },
    { regex: "^(node:)?process$", importNames: ["default", ...OF_PROCESS], message: USE_SETTINGS },
    {
      regex: "^(node:)?crypto$",
      importNamePattern: "^(random|generateKey|generatePrime|getRandomValues$|webcrypto$|subtle$|default$)",
      message: USE_RUNTIME,
    },
  ],
  syntax: [
    { selector: "NewExpression[callee.name='Date'][arguments.length=0]", message: USE_RUNTIME },
    // Without `new`, it gives the present time whatever its arguments.
    { selector: "CallExpression[callee.name='Date']", message: USE_RUNTIME },
    {
      selector: "ImportDeclaration[source.value='lru-cache'] ~ * Property:matches([key.name='ttl'], [key.value='ttl'])",
      message: "lru-cache's `ttl` runs on the machine's clock. Use `IdleCache`, or keep the time in the entry.",
    },
  ],
};

export const NETWORK = {
  globals: [{ name: "fetch", message: USE_PORTS }],
  modules: [{ regex: "^(undici($|/)|@azure/|(node:)?(https?|http2|net|tls)$)", message: USE_PORTS }],
};

/** A later block's options for a rule replace an earlier one's, so all that holds for a file is joined here. */
export function forbid(...restrictions) {
  const all = (kind) => restrictions.flatMap((restriction) => restriction[kind] ?? []);
  // no-restricted-imports does not see import().
  const loaded = all("modules").map(({ regex, message }) => ({
    selector: `ImportExpression[source.value=/${regex.replaceAll("/", "\\x2F")}/]`,
    message,
  }));
  return {
    "no-restricted-globals": ["error", ...all("globals")],
    "no-restricted-properties": ["error", ...all("properties")],
    "no-restricted-imports": ["error", { patterns: all("modules") }],
    "no-restricted-syntax": ["error", ...all("syntax"), ...loaded],
  };
}
