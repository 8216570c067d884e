// What fleetsync relies on in an API server, for the model and the real one alike.
//
// The test bed has no kubelets, no kube-controller-manager and no Flux controllers. So nothing real checks how
// workloads roll, how a namespace finishes terminating, or what Flux reports: controllers.test.ts only pins those.
import { randomBytes } from "node:crypto";
import { describe, expect, test } from "vitest";
import { apiPath, KINDS, type Kind } from "../models/kubernetes-kinds.ts";
import { workloadManifest } from "../models/kubernetes.ts";
import { parsed, type Side } from "./side.ts";

const accepting = (kind: string) => ({ accept: `application/json;as=${kind};g=meta.k8s.io;v=v1,application/json` });
const METADATA = accepting("PartialObjectMetadata");
const METADATA_LIST = accepting("PartialObjectMetadataList");
const [ONE, TWO] = ["b25l", "dHdv"];
const RBAC = "rbac.authorization.k8s.io";

const fenceOf = ({ metadata: { uid, resourceVersion } }: any) => ({ uid, resourceVersion });
const namesIn = ({ items }: any) => (items ?? []).map(({ metadata }: any) => metadata.name);
const refusal = (status: number, reason: string, details?: object) => ({
  status,
  body: { kind: "Status", status: "Failure", code: status, reason, ...(details && { details }) },
});
const invalid = (field: string) =>
  refusal(422, "Invalid", { causes: expect.arrayContaining([expect.objectContaining({ field })]) });

const SAMPLES = {
  Secret: { data: { a: ONE } },
  ServiceAccount: {},
  RoleBinding: {
    roleRef: { apiGroup: RBAC, kind: "ClusterRole", name: "view" },
    subjects: [{ kind: "ServiceAccount", name: "applier", namespace: "shop" }],
  },
  Deployment: workloadManifest("Deployment", "x", "db"),
  StatefulSet: workloadManifest("StatefulSet", "x", "db"),
  DaemonSet: workloadManifest("DaemonSet", "x", "db"),
  GitRepository: { spec: { interval: "60s", url: "https://git.example.test/shop.git", ref: { tag: "v1" } } },
  Bucket: { spec: { interval: "60s", endpoint: "s3.example.test", bucketName: "b" } },
  OCIRepository: { spec: { interval: "60s", url: "oci://registry.example.test/shop" } },
  Kustomization: { spec: { interval: "60s", prune: true, sourceRef: { kind: "GitRepository", name: "x" } } },
  HelmRelease: { spec: { interval: "60s", chartRef: { kind: "OCIRepository", name: "x" } } },
};
type Sampled = keyof typeof SAMPLES;

export function kubernetesContract(side: Side) {
  async function call(method: string, path: string, body?: unknown, headers: Record<string, string> = {}) {
    const type = method === "PATCH" ? "application/merge-patch+json" : "application/json";
    const all = { authorization: `Bearer ${side.token}`, "content-type": type, accept: "application/json", ...headers };
    return parsed(await side.send({ method, path, headers: all, body: JSON.stringify(body) }));
  }

  const createNamespace = (name: string) =>
    call("POST", "/api/v1/namespaces", { apiVersion: "v1", kind: "Namespace", metadata: { name } });

  function collection(kind: Sampled, namespace: string) {
    const path = `${apiPath(kind)}/namespaces/${namespace}/${KINDS[kind].plural}`;
    const typeMeta = { apiVersion: KINDS[kind].apiVersion, kind };
    const post = (name = "x", { metadata, ...fields }: any = {}, headers = {}) =>
      call("POST", path, { ...typeMeta, ...SAMPLES[kind], ...fields, metadata: { name, ...metadata } }, headers);
    return {
      namespace,
      path,
      post,
      async add(name = "x", fields = {}) {
        const reply = await post(name, fields);
        expect(reply).toMatchObject({ status: 201 });
        return reply.body;
      },
      get: () => call("GET", `${path}/x`),
      list: async (query: string, headers = {}) => (await call("GET", `${path}?${query}`, undefined, headers)).body,
      patch: (body: object, headers = {}) => call("PATCH", `${path}/x`, body, headers),
      delete: (preconditions?: object, headers = {}) => call("DELETE", `${path}/x`, { preconditions }, headers),
    };
  }

  async function inNewNamespace(kind: Sampled) {
    const namespace = `contract-${randomBytes(5).toString("hex")}`;
    expect((await createNamespace(namespace)).status).toBe(201);
    return collection(kind, namespace);
  }

  describe("the server", () => {
    test("tells its version, but not to a wrong token", async () => {
      expect((await call("GET", "/version")).body.gitVersion).toMatch(/^v1\.\d+\.\d+/);
      const reply = await call("GET", "/version", undefined, { authorization: "Bearer wrong" });
      expect(reply).toMatchObject(refusal(401, "Unauthorized"));
    });

    test.each<Kind>(["GitRepository", "Bucket", "OCIRepository", "Kustomization", "HelmRelease"])(
      "discovery lists %s",
      async (kind) => {
        const { apiVersion, plural } = KINDS[kind];
        const { resources } = (await call("GET", `/apis/${apiVersion}`)).body;
        expect(resources).toContainEqual(expect.objectContaining({ name: plural, kind }));
        const { versions } = (await call("GET", `/apis/${apiVersion.split("/")[0]}`)).body;
        expect(versions).toContainEqual(expect.objectContaining({ groupVersion: apiVersion }));
      },
    );

    test("issues a token for a ServiceAccount that exists", async () => {
      const accounts = await inNewNamespace("ServiceAccount");
      const spec = { audiences: ["entra"], expirationSeconds: 600 };
      const ask = () =>
        call("POST", `${accounts.path}/x/token`, {
          apiVersion: "authentication.k8s.io/v1",
          kind: "TokenRequest",
          spec,
        });
      expect(await ask()).toMatchObject(refusal(404, "NotFound", { kind: "serviceaccounts" }));
      await accounts.add();
      const { status, body } = await ask();
      expect(status).toBe(201);
      expect(JSON.parse(Buffer.from(body.status.token.split(".")[1], "base64url").toString())).toMatchObject({
        sub: `system:serviceaccount:${accounts.namespace}:x`,
        aud: ["entra"],
        exp: Date.parse(body.status.expirationTimestamp) / 1000,
      });
    });
  });

  describe("a namespace", () => {
    test("is made only once", async () => {
      const { namespace } = await inNewNamespace("Secret");
      expect((await call("GET", `/api/v1/namespaces/${namespace}`)).body.status.phase).toBe("Active");
      expect(await createNamespace(namespace)).toMatchObject(refusal(409, "AlreadyExists"));
    });

    test.each(["Secret", "Kustomization"] as const)("that is missing is blamed for a %s's create", async (kind) => {
      const objects = collection(kind, "contract-missing");
      const blaming = (plural: string) => refusal(404, "NotFound", { kind: plural });
      expect(await call("GET", "/api/v1/namespaces/contract-missing")).toMatchObject(blaming("namespaces"));
      expect(await objects.post()).toMatchObject(blaming("namespaces"));
      for (const reply of [await objects.get(), await objects.patch({}), await objects.delete()]) {
        expect(reply).toMatchObject(blaming(KINDS[kind].plural));
      }
      expect((await objects.list("")).items).toEqual([]);
    });

    test("that is terminating refuses creates, and allows updates and deletes", async () => {
      const secrets = await inNewNamespace("Secret");
      await secrets.add();
      const { body } = await call("DELETE", `/api/v1/namespaces/${secrets.namespace}`);
      expect(body).toMatchObject({
        metadata: { deletionTimestamp: expect.any(String) },
        status: { phase: "Terminating" },
      });
      // Admission learns of the delete through a watch.
      await side.wait(200);
      const causes = [{ reason: "NamespaceTerminating" }];
      expect(await secrets.post("y")).toMatchObject(refusal(403, "Forbidden", { causes }));
      expect((await secrets.patch({ data: { a: TWO } })).status).toBe(200);
      expect((await secrets.delete()).status).toBe(200);
    });
  });

  describe.each(Object.keys(SAMPLES) as Sampled[])("a %s", (kind) => {
    const relabel = (fence: object, value = "1") => ({ metadata: { ...fence, labels: { edit: value } } });

    test("is created once, and reads back as it was answered", async () => {
      const objects = await inNewNamespace(kind);
      expect(await objects.get()).toMatchObject(refusal(404, "NotFound", { name: "x", kind: KINDS[kind].plural }));
      const created = await objects.add();
      expect(created).toMatchObject({ ...SAMPLES[kind], kind, metadata: { name: "x", namespace: objects.namespace } });
      expect(created.metadata.generation).toBe("spec" in SAMPLES[kind] ? 1 : undefined);
      expect(await objects.get()).toEqual({ status: 200, body: created });
      expect(await objects.post()).toMatchObject(refusal(409, "AlreadyExists"));
    });

    test("takes a patch only at the version that it names, and one that changes nothing keeps that", async () => {
      const objects = await inNewNamespace(kind);
      const first = fenceOf(await objects.add());
      const second = fenceOf((await objects.patch(relabel(first))).body);
      expect(second.uid).toBe(first.uid);
      expect(second.resourceVersion).not.toBe(first.resourceVersion);
      expect(fenceOf((await objects.patch(relabel(second))).body)).toEqual(second);
      expect(await objects.patch(relabel(first))).toMatchObject(refusal(409, "Conflict"));
      expect(await objects.patch(relabel(first, "2"))).toMatchObject(refusal(409, "Conflict"));
      expect((await objects.get()).body.metadata.labels).toEqual({ edit: "1" });
    });

    test("is deleted only as it was seen, and its fence does not fit its successor", async () => {
      const objects = await inNewNamespace(kind);
      const stale = fenceOf(await objects.add());
      const fence = fenceOf((await objects.patch(relabel({}))).body);
      expect(await objects.delete(stale)).toMatchObject(refusal(409, "Conflict"));
      const answer = kind === "ServiceAccount" ? { kind } : { kind: "Status", status: "Success" };
      expect(await objects.delete(fence)).toMatchObject({ status: 200, body: answer });
      expect(await objects.delete(fence)).toMatchObject(refusal(404, "NotFound"));
      expect(await objects.patch(relabel(fence))).toMatchObject(refusal(404, "NotFound"));
      await objects.add();
      expect(await objects.patch(relabel(fence))).toMatchObject(refusal(409, "Conflict"));
      expect(await objects.patch(relabel({ uid: fence.uid }))).toMatchObject(invalid("metadata.uid"));
      expect(await objects.delete({ uid: fence.uid })).toMatchObject(refusal(409, "Conflict"));
    });

    test("stays until its last finalizer goes", async () => {
      const objects = await inNewNamespace(kind);
      const finalizers = ["example.test/hold"];
      const { metadata } = await objects.add("x", { metadata: { finalizers } });
      const { status, body } = await objects.delete();
      expect([status, body.metadata.generation]).toEqual([200, metadata.generation && 2]);
      expect(body.metadata).toMatchObject({ finalizers, deletionTimestamp: expect.any(String) });
      expect(fenceOf((await objects.delete(fenceOf(body))).body)).toEqual(fenceOf(body));
      expect(await objects.post()).toMatchObject(refusal(409, "AlreadyExists"));
      const more = { metadata: { finalizers: [...finalizers, "example.test/more"] } };
      expect(await objects.patch(more)).toMatchObject(invalid("metadata.finalizers"));
      expect((await objects.patch({ metadata: { finalizers: null } })).status).toBe(200);
      expect((await objects.get()).status).toBe(404);
    });
  });

  describe("a list", () => {
    test.each(["Secret", "Kustomization"] as const)("of %ss is selected by label, sorted and paged", async (kind) => {
      const objects = await inNewNamespace(kind);
      const owned = (owner: string) => ({ metadata: { labels: { "fleetsync/owner-uid": owner } } });
      for (const name of ["c", "a", "b"]) await objects.add(name, owned(name === "b" ? "other" : objects.namespace));
      await objects.add("unmarked");
      const marked = "labelSelector=fleetsync%2Fowner-uid";
      expect(namesIn(await objects.list(`${marked}%3Dother`))).toEqual(["b"]);
      const first = await objects.list(`${marked}&limit=2`);
      const second = await objects.list(`${marked}&limit=2&continue=${first.metadata.continue}`);
      expect([namesIn(first), namesIn(second)]).toEqual([["a", "b"], ["c"]]);
      expect(second.metadata.continue).toBeFalsy();
      expect(first.items[0].kind).toBe(kind === "Secret" ? undefined : kind);
      const everywhere = `${apiPath(kind)}/${KINDS[kind].plural}?${marked}%3D${objects.namespace}`;
      expect(namesIn((await call("GET", everywhere)).body)).toEqual(["a", "c"]);
    });

    test("and a write give only metadata when asked to", async () => {
      const secrets = await inNewNamespace("Secret");
      expect((await secrets.list("limit=2000", METADATA_LIST)).items).toBeNull();
      const created = (await secrets.post("x", {}, METADATA)).body;
      const patched = (await secrets.patch({ data: { a: TWO } }, METADATA)).body;
      const { kind, items } = await secrets.list("limit=2000", METADATA_LIST);
      expect(kind).toBe("PartialObjectMetadataList");
      for (const each of [created, patched, items[0]]) {
        expect(Object.keys(each).sort()).toEqual(["apiVersion", "kind", "metadata"]);
      }
      expect(fenceOf(items[0])).toEqual(fenceOf(patched));
      expect(await secrets.delete(fenceOf(created), METADATA)).toMatchObject(refusal(409, "Conflict"));
      expect((await secrets.delete(fenceOf(patched), METADATA)).status).toBe(200);
    });
  });

  describe("a Secret", () => {
    test("loses what a patch sets to null, keeps the rest, and shows no empty map", async () => {
      const secrets = await inNewNamespace("Secret");
      const ownerReferences = [{ apiVersion: "v1", kind: "ConfigMap", name: "o", uid: "1" }];
      await secrets.add("x", { data: { a: ONE, b: ONE }, metadata: { labels: { l: "1" }, ownerReferences } });
      const metadata = { labels: { l: null }, annotations: { never: null }, ownerReferences: null };
      const { body } = await secrets.patch({ metadata, data: { a: null, c: TWO, empty: "" } });
      expect([body.type, body.data]).toEqual(["Opaque", { b: ONE, c: TWO, empty: "" }]);
      for (const field of Object.keys(metadata)) expect(body.metadata).not.toHaveProperty(field);
      expect((await secrets.patch({ data: { b: null, c: null, empty: null } })).body).not.toHaveProperty("data");
    });

    test("keeps its type and, once immutable, its data", async () => {
      const secrets = await inNewNamespace("Secret");
      await secrets.add();
      expect(await secrets.patch({ type: "example.test/other" })).toMatchObject(invalid("type"));
      expect((await secrets.patch({ immutable: true })).status).toBe(200);
      expect(await secrets.patch({ data: { a: TWO } })).toMatchObject(invalid("data"));
      expect(await secrets.patch({ immutable: false })).toMatchObject(invalid("immutable"));
      expect((await secrets.patch({ data: { a: ONE }, metadata: { labels: { l: "1" } } })).status).toBe(200);
    });

    test.each([
      ["metadata.name", { metadata: { name: "Upper" } }],
      ["metadata.labels", { metadata: { labels: { l: "x".repeat(64) } } }],
      ["data[a/b]", { data: { "a/b": ONE } }],
      ["data[tls.key]", { type: "kubernetes.io/tls", data: { "tls.crt": ONE } }],
      ["data", { data: { a: Buffer.alloc(1_048_577).toString("base64") } }],
    ])("is refused for its %s", async (field, fields) => {
      const secrets = await inNewNamespace("Secret");
      expect(await secrets.post("x", fields)).toMatchObject(invalid(field));
    });
  });

  test("a RoleBinding keeps its role", async () => {
    const bindings = await inNewNamespace("RoleBinding");
    await bindings.add();
    expect(await bindings.patch({ roleRef: { name: "edit" } })).toMatchObject(invalid("roleRef"));
  });

  test.each([
    ["Deployment", { progressDeadlineSeconds: 600 }, {}],
    ["StatefulSet", { updateStrategy: { type: "RollingUpdate", rollingUpdate: { partition: 0 } } }, {}],
    ["DaemonSet", { updateStrategy: { type: "RollingUpdate" } }, {}],
    ["GitRepository", { timeout: "60s" }, { observedGeneration: -1 }],
    ["Bucket", { timeout: "60s", provider: "generic" }, { observedGeneration: -1 }],
    ["OCIRepository", { timeout: "60s", provider: "generic" }, { observedGeneration: -1 }],
    ["Kustomization", { force: false }, { observedGeneration: -1 }],
  ] as const)("a %s gets its defaults, and its generation follows its spec", async (kind, spec, status) => {
    const objects = await inNewNamespace(kind);
    const created = await objects.add();
    expect(created).toMatchObject({ spec, status });
    const generationAfter = async (patch: object) => (await objects.patch(patch)).body.metadata.generation;
    const restart = { template: { metadata: { annotations: { "fleetsync/restarted": "1" } } } };
    const edit = { spec: "template" in created.spec ? restart : { suspend: true } };
    expect(await generationAfter({ metadata: { labels: { l: "1" } } })).toBe(1);
    expect(await generationAfter(edit)).toBe(2);
    expect(await generationAfter(edit)).toBe(2);

    const seen = { status: { observedGeneration: 2 } };
    const ignored = (await objects.patch(seen)).body;
    expect(ignored.status).toEqual(created.status);
    const reported = (await call("PATCH", `${objects.path}/x/status`, seen)).body;
    expect(reported).toMatchObject({ ...seen, metadata: { generation: 2 } });
    expect(await objects.patch({ metadata: fenceOf(ignored) })).toMatchObject(refusal(409, "Conflict"));
    expect(await generationAfter({ metadata: { annotations: { a: "1" } } })).toBe(kind === "Deployment" ? 3 : 2);
  });
}
