import { X509Certificate } from "node:crypto";
import { inspect } from "node:util";
import fc from "fast-check";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { FleetsyncError } from "../../shared/common/errors.ts";
import { parseKubeconfig } from "../../shared/providers/kubernetes/kubeconfig.ts";
import { ec, pemFixture, root, rsa } from "../support/certificates.ts";
import { refusal } from "../support/refusal.ts";

const FIELD = "properties.kubeconfig";
const server = "https://k8s.example:6443";
const token = "hunter2-marker";

function config({ cluster = {}, user = {}, ...rest }: Record<string, any> = {}) {
  return {
    "current-context": "main",
    contexts: [{ name: "main", context: { cluster: "c", user: "u" } }],
    clusters: [
      { name: "other", cluster: { server: "http://other.example", "insecure-skip-tls-verify": true } },
      { name: "c", cluster: { server, ...cluster } },
    ],
    users: [
      { name: "other", user: { exec: { command: "kubelogin" } } },
      { name: "u", user: { token, ...user } },
    ],
    ...rest,
  };
}
const parse = (changes?: Record<string, any>) => parseKubeconfig(stringify(config(changes)), FIELD);
const clientData = (certificate: string, key: string) => ({
  "client-certificate-data": btoa(certificate),
  "client-key-data": btoa(key),
});

test("only the chosen context counts, in YAML, JSON or a Windows file", () => {
  const cluster = {
    server: `${server}/k8s/c-1/`,
    "certificate-authority-data": btoa(root),
    "tls-server-name": "kubernetes",
    "proxy-url": "http://proxy.example:3128",
    "insecure-skip-tls-verify": false,
  };
  const value = config({ cluster, user: { exec: null, "as-user-extra": {}, username: "" } });
  for (const text of [stringify(value), JSON.stringify(value), `\uFEFF${stringify(value).replaceAll("\n", "\r\n")}`]) {
    const { credential, ...rest } = parseKubeconfig(text, FIELD);
    expect(rest).toEqual({
      server: `${server}/k8s/c-1`,
      ca: root,
      serverName: "kubernetes",
      proxyUrl: cluster["proxy-url"],
    });
    expect(credential.reveal()).toEqual({ token });
  }
});

test("the only context needs no current-context, and the credential does not print", () => {
  const connection = parse({ "current-context": "" });
  expect(connection.server).toBe(server);
  expect(inspect(connection) + JSON.stringify(connection)).not.toContain(token);
});

test("expiry comes from the token or the certificate", () => {
  const jwt = (exp: unknown) => `e30.${Buffer.from(JSON.stringify({ exp })).toString("base64url")}.c2ln`;
  expect(parse({ user: { token: jwt(2_000_000_000) } }).expiresOn).toBe("2033-05-18T03:33:20.000Z");
  for (const exp of [undefined, "soon", 1e300]) expect(parse({ user: { token: jwt(exp) } }).expiresOn).toBeUndefined();

  const { credential, expiresOn } = parse({ user: clientData(ec.leaf, pemFixture("ec-sec1.key")) });
  expect(credential.reveal()).toEqual({ certificate: ec.leaf, key: ec.key });
  expect(expiresOn).toBe(new Date(new X509Certificate(ec.leaf).validTo).toISOString());
});

test.each([
  ["'exec'", { user: { exec: { command: token } } }],
  ["'auth-provider'", { user: { "auth-provider": { name: "oidc" } } }],
  ["file path", { user: { tokenFile: "/token" } }],
  ["file path", { user: { "client-key": "/key" } }],
  ["file path", { user: { "client-certificate": "/crt" } }],
  ["file path", { cluster: { "certificate-authority": "/ca" } }],
  ["basic authentication", { user: { password: token } }],
  ["impersonation", { user: { "as-groups": ["admins"] } }],
  ["insecure-skip-tls-verify", { cluster: { "insecure-skip-tls-verify": true } }],
  ["server must be a URL that starts with https://", { cluster: { server: "http://k8s.example" } }],
  ["server is a link-local", { cluster: { server: "https://169.254.0.1" } }],
  ["proxy-url is a link-local", { cluster: { "proxy-url": "http://[fe80::1]" } }],
  ["no 'server'", { cluster: { server: null } }],
  ["HTTP header", { user: { token: `${token}\r\nx: y` } }],
  ["placeholder", { user: { token: "REDACTED" } }],
  ["no credential", { user: { token: "" } }],
  ["do not match", { user: clientData(rsa.leaf, ec.key) }],
  ["Give both", { user: clientData(rsa.leaf, "") }],
  ["not valid base64", { cluster: { "certificate-authority-data": `${token}!` } }],
  ["no certificate", { cluster: { "certificate-authority-data": btoa(token) } }],
  ["lacks the context", { "current-context": token }],
  ["lacks the user", { users: [] }],
  ["two users", { users: [{ name: "u" }, { name: "u" }] }],
  ["several contexts", { "current-context": null, contexts: [{ name: "a" }, { name: "b" }] }],
])("a refusal names the cause and not the credential: %s", (cause, changes) => {
  const error = refusal(() => parse(changes));
  expect(error).toMatchObject({ status: 400, target: FIELD, message: expect.stringContaining(cause) });
  expect(inspect(error)).not.toContain("hunter2");
});

test("any value in any place gives a connection or our own error", () => {
  const keys = fc.constantFrom(
    "server",
    "proxy-url",
    "token",
    "client-key-data",
    "exec",
    "contexts",
    "users",
    "current-context",
  );
  const property = fc.property(keys, fc.jsonValue({ maxDepth: 2 }), (key, value) => {
    try {
      parse({ [key]: value, cluster: { [key]: value }, user: { [key]: value } });
    } catch (error) {
      expect(error).toBeInstanceOf(FleetsyncError);
    }
  });
  fc.assert(property, { seed: 1 });
});
