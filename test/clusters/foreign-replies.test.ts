import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { isReply } from "../../shared/providers/kubernetes/errors.ts";
import { isNomadReply } from "../../shared/providers/nomad/errors.ts";
import { clientsOf, secretList, secretNamed, SECRETS } from "./support.ts";

const what = "do it";
const SOURCES = "/apis/source.toolkit.fluxcd.io/v1/namespaces/shop/gitrepositories";
const PAGE = "<!doctype html><html><body>Sign in. Permission denied. Job not found.</body></html>";
const json = JSON.stringify;

type Clients = Awaited<ReturnType<typeof clientsOf>>;

const CALLS: Record<string, (clients: Clients) => Promise<unknown>> = {
  "read a Secret": ({ kubernetes }) => kubernetes.find({ what, path: `${SECRETS}/db` }),
  "list Secrets": ({ kubernetes }) => kubernetes.list({ what, path: SECRETS }),
  "create a Secret": ({ kubernetes }) =>
    kubernetes.call({ what, method: "POST", path: SECRETS, body: secretNamed("db") }),
  "patch a Secret": ({ kubernetes }) => kubernetes.call({ what, method: "PATCH", path: `${SECRETS}/db`, body: {} }),
  "delete a Secret": ({ kubernetes }) => kubernetes.find({ what, method: "DELETE", path: `${SECRETS}/db` }),
  "read a namespace": ({ kubernetes }) => kubernetes.find({ what, path: "/api/v1/namespaces/shop" }),
  "list Flux sources": ({ kubernetes }) => kubernetes.list({ what, path: SOURCES }),
  "discover Flux": ({ kubernetes }) => kubernetes.find({ what, path: "/apis/source.toolkit.fluxcd.io/v1" }),
  "get a token": ({ kubernetes }) =>
    kubernetes.serviceAccountToken({ namespace: "shop", name: "app" }, { expirationSeconds: 600 }),
  "read a Variable": ({ nomad }) => nomad.variables("shop").read("db"),
  "list Variables": ({ nomad }) => nomad.variables("shop").list(),
  "write a Variable": ({ nomad }) => nomad.variables("shop").write("db", { key: "value" }, 0),
  "delete a Variable": ({ nomad }) => nomad.variables("shop").remove("db", 1),
  "read a job": ({ nomad }) => nomad.job("shop", "api").read(),
  "plan a job": ({ nomad }) => nomad.job("shop", "api").plan({}),
  "register a job": ({ nomad }) => nomad.job("shop", "api").register({}, {}, 0),
  "stop a job": ({ nomad }) => nomad.job("shop", "api").stop({ purge: true }),
  "list allocations": ({ nomad }) => nomad.job("shop", "api").allocations(),
  "look for a namespace": ({ nomad }) => nomad.requireNamespace("shop"),
  "read a policy": ({ nomad }) => nomad.find({ what, path: "/v1/acl/policy/ops" }),
  "write a policy": ({ nomad }) => nomad.call({ what, method: "POST", path: "/v1/acl/policy/ops", body: {} }),
  "delete a policy": ({ nomad }) => nomad.find({ what, method: "DELETE", path: "/v1/acl/policy/ops" }),
};

const SUCCESSES = [PAGE, "", "null", "{}", "[]", "[1]", "true", '{"status":"ok"}', '{"items":[]}', '{"kind":"Secret"'];

test.each<[number, string | Buffer]>([
  ...SUCCESSES.map((body): [number, string] => [200, body]),
  [200, json({ kind: "Status", status: "Failure" })],
  [200, json(secretNamed("another"))],
  [200, json(secretNamed("db", { namespace: "another" }))],
  [200, json(secretNamed("db", { uid: "u".repeat(1000) }))],
  [200, json({ ...secretNamed("db"), kind: "ConfigMap" })],
  [200, secretList([{}])],
  [200, json({ Path: "another", CreateIndex: 1, ModifyIndex: 1, Items: {} }).replace("CreateIndex", "Created")],
  [200, gzipSync(json(secretNamed("db")))],
  [204, ""],
  [302, ""],
  [304, ""],
  [400, "Bad Request"],
  [403, PAGE],
  [403, "RBAC: access denied"],
  [403, '{"message":"Forbidden"}'],
  [404, PAGE],
  [404, ""],
  [404, "Not Found"],
  [404, "404 page not found\n"],
  [404, "default backend - 404"],
  [404, '{"message":"no Route matched with those values"}'],
  [409, "Conflict"],
  [413, PAGE],
  [500, "Internal Server Error"],
  [501, PAGE],
  [530, "error code: 1033"],
])("reply %#, a %i that is not the platform's, is a transient fault for every call", async (status, body) => {
  const clients = await clientsOf((_, response) => response.writeHead(status).end(body));
  const code = status >= 300 && status < 400 ? "ClusterRedirected" : "ClusterRequestFailed";
  for (const [name, call] of Object.entries(CALLS)) {
    const error = await call(clients).then(
      () => "It was believed.",
      (thrown) => thrown,
    );
    expect(error, name).toMatchObject({ code, transient: true, message: expect.not.stringContaining("Sign in") });
    expect(isReply(error, status) || isNomadReply(error, status), name).toBe(false);
  }
});

test("an address that is not the platform's fails a registration at once, unless a proxy only lacks its server", async () => {
  for (const status of [200, 302, 404, 500]) {
    const { kubernetes, nomad } = await clientsOf((_, response) => response.writeHead(status).end(PAGE));
    await expect(kubernetes.version()).rejects.toMatchObject({ transient: status === 500 });
    await expect(nomad.checkAddress()).rejects.toMatchObject({ transient: status === 500 });
  }
});

test.each([
  ["the group", [], [], true],
  ["the version", [{ version: "v1beta2" }], [], true],
  ["the kind", [{ version: "v1" }], [{ name: "buckets" }], true],
  ["nothing", [{ version: "v1" }], [{ name: "gitrepositories" }], false],
])(
  "behind a proxy that drops headers, discovery that lacks %s decides a plain 404",
  async (_, versions, resources, isAbsent) => {
    const groups = versions.length > 0 ? [{ name: "source.toolkit.fluxcd.io", versions }] : [];
    const { kubernetes } = await clientsOf(({ url }, response) => {
      if (url === "/apis") response.end(json({ kind: "APIGroupList", groups }));
      else if (url!.endsWith("/v1")) response.end(json({ kind: "APIResourceList", resources }));
      else response.writeHead(404).end("404 page not found\n");
    });
    const found = await kubernetes.find({ what, path: `${SOURCES}/app` }).catch(({ transient }) => ({ transient }));
    expect(found).toEqual(isAbsent ? undefined : { transient: true });
  },
);

test("an empty answer to a delete, without Nomad's index, counts only if the Variable has gone", async () => {
  let variable: object | undefined = { Path: "db", CreateIndex: 1, ModifyIndex: 1, Items: {} };
  const { nomad } = await clientsOf(({ method }, response) => {
    if (method === "DELETE") response.writeHead(204).end();
    else if (variable) response.end(json(variable));
    else response.writeHead(404).end("variable not found");
  });
  await expect(nomad.variables("shop").remove("db")).rejects.toMatchObject({ transient: true });
  variable = undefined;
  await expect(nomad.variables("shop").remove("db")).resolves.toBeUndefined();
});

test.each([
  [404, 'admission webhook "policy.example" denied the request: no such team', "a policy"],
  [409, 'admission webhook "policy.example" denied the request: frozen', "a policy"],
  [403, 'secrets "db" is forbidden: exceeded quota: objects', "a quota"],
  [403, 'secrets "db" is forbidden: status unknown for quota: objects', "a quota"],
])("a %i that says '%s' is a policy's, and no word on the object", async (code, message, cause) => {
  const clients = await clientsOf((_, response) => response.writeHead(code).end(json({ kind: "Status", message })));
  await expect(CALLS["delete a Secret"](clients)).rejects.toMatchObject({
    code: "ClusterPolicyDenied",
    message: expect.stringContaining(cause),
  });
});
