import { readFileSync } from "node:fs";
import { expect, inject, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { createNamespace, issueClientCertificate, kubeRequest, readSecret } from "../../sandbox/kubernetes.ts";
import { startClusterProxy } from "../support/cluster-proxy.ts";
import { addSite, ids } from "../support/sites.ts";
import { useWorld } from "../support/use-world.ts";
import { unique, VAULT } from "../support/world.ts";
import { openShell, yaml } from "./support.ts";

const world = useWorld();
const [east, west] = inject("clusters");

function kubeconfig(cluster: object, user: object) {
  return yaml({
    clusters: [{ name: "c", cluster: { server: east.url, ...cluster } }],
    users: [
      { name: "u", user },
      { name: "other", user: { exec: { command: "false" } } },
    ],
    contexts: [{ name: "work", context: { cluster: "c", user: "u" } }],
    "current-context": "work",
  });
}

test("cluster add inlines the usual kubeconfig's files, makes the fleet, and adds to what is there", async () => {
  const { scope, write, ok, fails } = await openShell(world);
  const { cert, key } = issueClientCertificate(east, { user: "admin", groups: ["system:masters"] });
  for (const [name, text] of Object.entries({ ca: east.ca, cert, key })) write(`.kube/pki/${name}.pem`, text);
  write(
    ".kube/config",
    kubeconfig(
      { "certificate-authority": "pki/ca.pem" },
      { "client-certificate": "pki/cert.pem", "client-key": "pki/key.pem" },
    ),
  );

  const add = "fleetsync cluster add east --fleet shop";
  const first = `${add} --context work --group canary --label tier=edge --allow-vault ${VAULT} --namespace shop`;
  expect(await ok(first)).toBe("cluster/east created\nfleet/shop created\nmember/shop/east created\n");
  expect(await ok(first)).toBe("cluster/east unchanged\nfleet/shop unchanged\nmember/shop/east unchanged\n");
  await ok(`${add} --label region=eu --allow-vault other-kv --allow-vault ${VAULT}`);

  expect((await world.api.get(ids.cluster(scope, "east"))).properties).toMatchObject({
    connectivityStatus: "Connected",
    allowedVaults: [{ name: VAULT, namespaces: ["shop"] }, { name: "other-kv" }],
  });
  const member = await world.api.get(`${scope}/providers/Microsoft.ContainerService/fleets/shop/members/east`);
  expect(member.properties).toMatchObject({ group: "canary", labels: { tier: "edge", region: "eu" } });
  expect(await fails(`${add} --context wrok`)).toContain("Did you mean 'work'?");
  expect(await fails(`echo wrong | ${add} --token-file - --timeout 2s`)).toMatch(
    /cluster\/east (failed|did not finish)/,
  );
});

test("for a context with a plug-in, the printed account is the way forward, and has the least rights", async () => {
  const { scope, write, ok, fails, useContexts } = await openShell(world);
  await useContexts({ admin: east });
  const namespace = await createNamespace(east);
  write("plugin", kubeconfig({ "certificate-authority-data": btoa(east.ca) }, { exec: { command: "kubelogin" } }));
  const add = "fleetsync cluster add east --kubeconfig plugin";
  expect(await fails(add)).toMatch(/--print-rbac \| kubectl --context work apply -f -\n.*\n.*--token-file -/);

  const printed = await ok(`${add} --print-rbac --namespace ${namespace} | tee rbac.yaml`);
  expect(parseAllDocuments(printed).flatMap((document) => document.toJS().rules ?? [])).toEqual([
    { apiGroups: [""], resources: ["secrets"], verbs: ["get", "list", "create", "patch", "delete"] },
    { apiGroups: ["apps"], resources: ["deployments", "statefulsets", "daemonsets"], verbs: ["get", "patch"] },
  ]);
  // No controller runs here to fill in the token Secret, so the API server is asked for the account's token.
  await ok(`kubectl apply -f rbac.yaml; kubectl -n fleetsync create token fleetsync | ${add} --token-file -`);
  expect((await world.api.get(ids.cluster(scope, "east"))).properties.connectivityStatus).toBe("Connected");
  const may = "kubectl auth can-i --as system:serviceaccount:fleetsync:fleetsync patch secrets";
  await ok(`${may} -n ${namespace}`);
  await ok(`${may} -n default`, 1);
});

test("an imported Secret is adopted in place, after a dry run for which nothing exists yet", async () => {
  const { scope, write, ok, run, useContexts } = await openShell(world);
  await useContexts({ east });
  const namespace = await createNamespace(east);
  const data = { password: "hunter2", user: "orders", keystore: "\x00\x01" };
  world.vault.setSecret("db-password", data.password);
  world.vault.setSecret("db", JSON.stringify({ login: { user: data.user } }));
  world.vault.setSecret("keystore", btoa(data.keystore));
  const ownerReferences = [
    { apiVersion: "external-secrets.io/v1", kind: "ExternalSecret", name: "database", uid: "1", controller: true },
  ];
  await kubeRequest(east, "POST", `/api/v1/namespaces/${namespace}/secrets`, {
    metadata: { name: "db", ownerReferences },
    stringData: data,
  });
  const before = (await readSecret(east, namespace, "db"))!;
  const source = readFileSync("test/fixtures/import/external-secrets.yaml", "utf8");
  write("eso.yaml", source.replaceAll("namespace: shop", `namespace: ${namespace}`));
  await ok(
    `fleetsync import -f eso.yaml --cluster east --client-id ${world.app.clientId} > east.yaml; fleetsync cluster add east`,
  );

  expect(await ok("fleetsync diff -f east.yaml", 1)).toContain("! The dry run failed: VaultNotAllowed");
  await ok(`fleetsync cluster add east --allow-vault ${VAULT}`);
  const dryRun = await ok("fleetsync diff -f east.yaml", 2);
  expect(dryRun).toContain(`> Adopt Secret '${namespace}/db' in the cluster 'east': no value changes\n`);
  expect(dryRun).toContain(`> Create Secret '${namespace}/url' in the cluster 'east': keys config\n`);
  expect(dryRun).not.toContain("hunter2");
  expect(await readSecret(east, namespace, "db")).toEqual(before);
  expect((await world.api.call("GET", ids.location(scope, `east_${namespace}`))).status).toBe(404);

  await ok("fleetsync apply -f east.yaml --wait; fleetsync diff -f east.yaml");
  const after = (await readSecret(east, namespace, "db"))!;
  expect([after.metadata.uid, after.data, after.metadata.ownerReferences]).toEqual([
    before.metadata.uid,
    before.data,
    undefined,
  ]);
  expect(String((await readSecret(east, namespace, "url"))!.data.config)).toBe(
    `user=orders\npassword=${btoa("hunter2")};\n`,
  );

  const broken = await run(
    "sed 's/objectName: keystore/objectName: absent/' east.yaml | fleetsync apply -f - --force --wait",
  );
  expect([broken.status, broken.stderr]).toEqual([1, expect.stringMatching(/\.db failed: VaultObjectNotFound/)]);
  await ok("fleetsync delete -f east.yaml");
  expect((await readSecret(east, namespace, "db"))!.data).toEqual(before.data);
});

test("status --stale finds the one cluster that is behind, with its cause, and where shows who holds what", async () => {
  const { ok, fails } = await openShell(world);
  const proxy = await startClusterProxy(west, inject("tls"));
  const name = unique("password");
  const old = world.vault.setSecret(name, "old");
  const sites = [await addSite(world, east), await addSite(world, west, { via: proxy.cluster })];
  const [reached] = await Promise.all(sites.map((site) => site.sync({ mapping: { password: name } })));
  const [good, bad] = sites.map(({ clusterId }) => clusterId.split("/").at(-1));
  await proxy.stop();
  const fresh = await world.rotate(name, "new");
  await expect.poll(reached.data).toEqual({ password: "new" });
  const states = async () =>
    (await world.api.list(`/inventory?vault=${VAULT}&object=${name}`)).map(({ state }) => state).sort();
  await expect.poll(states).toEqual(["Current", "Stale"]);

  const stale = await ok("fleetsync status --stale", 2);
  expect(stale).toMatch(new RegExp(`${bad} +Stale +${name}@${old.version.slice(0, 8)} +\\d+s +ClusterUnreachable: `));
  expect(stale).toContain(`The vault has ${name}@${fresh.version.slice(0, 8)}.`);
  expect(stale).not.toContain(good);
  const holders = await ok(`fleetsync where ${VAULT}/${name}`);
  expect(holders).toMatch(new RegExp(`${good} +Current +${fresh.version}`));
  expect(holders).toMatch(new RegExp(`${bad} +Stale +${old.version}`));
  expect(await fails(`fleetsync where ${VAULT}/unused`)).toContain("Nothing that you may read delivers");
});
