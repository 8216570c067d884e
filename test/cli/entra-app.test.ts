import { randomUUID } from "node:crypto";
import { expect, inject, onTestFinished, test } from "vitest";
import { AZURE_CLI_CLIENT_ID } from "../../cli/entra/applications.ts";
import { startEntra } from "../../sandbox/stand-ins/entra.ts";
import { startGraph } from "../support/graph.ts";
import { openShell } from "./support.ts";

const ME = randomUUID();

async function openTenant() {
  const tls = inject("tls");
  const entra = await startEntra({ tls, signingKey: tls.key });
  const graph = await startGraph(tls, entra);
  for (const { stop } of [entra, graph]) onTestFinished(stop);
  const shell = await openShell();
  // A stand-in for the Azure CLI, which only hands out a token.
  const accessToken = await entra.issueToken({ aud: graph.url, oid: ME });
  shell.install("az", `echo '${JSON.stringify({ accessToken, expires_on: Math.floor(Date.now() / 1000) + 3600 })}'`);
  return { graph, shell, command: `fleetsync entra-app --graph ${graph.url}` };
}

function expectComplete({ applications, servicePrincipals }: Awaited<ReturnType<typeof startGraph>>) {
  const [service, dashboard] = applications;
  const { id } = service.api.oauth2PermissionScopes.find(({ value }: any) => value === "user_impersonation");
  expect(applications).toHaveLength(2);
  expect(service.identifierUris).toContain(`api://${service.appId}`);
  for (const appId of [AZURE_CLI_CLIENT_ID, dashboard.appId]) {
    const clients = service.api.preAuthorizedApplications.filter((client: any) => client.appId === appId);
    expect(clients).toEqual([{ appId, delegatedPermissionIds: expect.arrayContaining([id]) }]);
  }
  expect(dashboard.requiredResourceAccess).toEqual([
    { resourceAppId: service.appId, resourceAccess: [{ id, type: "Scope" }] },
  ]);
  expect(servicePrincipals).toEqual([service.appId, dashboard.appId]);
  return `FLEETSYNC_API_AUDIENCE=api://${service.appId}\nFLEETSYNC_UI_CLIENT_ID=${dashboard.appId}\n`;
}

test("it registers both applications, a repeat writes nothing, and each address is added to the dashboard's", async () => {
  const { graph, shell, command } = await openTenant();
  const printed = await shell.ok(command);
  expect(printed).toBe(expectComplete(graph));
  const { writes } = graph;
  expect([await shell.ok(command), graph.writes]).toEqual([printed, writes]);
  for (const url of ["https://a.example.com/", "https://b.example.com", "https://A.example.com"]) {
    await shell.ok(`${command} --url ${url}`);
  }
  expect((await shell.run(`${command} --name staging --url https://c.example.com`)).stderr).toMatch(
    /^staging-dashboard: .*c.example.com/m,
  );
  expect(graph.applications[1].spa.redirectUris).toEqual(["https://a.example.com/ui/", "https://b.example.com/ui/"]);
});

test("wherever it is cut off, the next run goes on from there", async () => {
  const { graph, shell, command } = await openTenant();
  graph.refuse = (writes) => (writes % 2 === 1 ? 403 : undefined);
  const failures: string[] = [];
  for (let run = await shell.run(command); run.status !== 0; run = await shell.run(command)) {
    expect([run.stdout, failures.push(run.stderr) < 20]).toEqual(["", true]);
  }
  expect(failures).toEqual(Array(7).fill(expect.stringContaining("Application Developer")));
  expectComplete(graph);
});

test("it waits for the directory to learn of its own writes", async () => {
  const { graph, shell, command } = await openTenant();
  graph.refuse = (writes) => [undefined, 404, 429, undefined, 400][writes];
  expect(await shell.ok(command)).toBe(expectComplete(graph));
});

test("--client-id completes an application that was made by hand, and keeps what it has", async () => {
  const { graph, shell, command } = await openTenant();
  const scope = { id: randomUUID(), value: "access", isEnabled: true };
  const clients = [AZURE_CLI_CLIENT_ID, randomUUID()].map((appId) => ({ appId, delegatedPermissionIds: [scope.id] }));
  const api = { oauth2PermissionScopes: [scope], preAuthorizedApplications: clients, requestedAccessTokenVersion: 1 };
  const service = graph.add(structuredClone({ identifierUris: ["api://fleetsync"], api }), []);
  expect(await shell.ok(`${command} --client-id ${service.appId}`)).toBe(expectComplete(graph));
  expect(service.identifierUris[0]).toBe("api://fleetsync");
  expect(service.api).toMatchObject({
    requestedAccessTokenVersion: 1,
    oauth2PermissionScopes: [scope, {}],
    preAuthorizedApplications: [{ delegatedPermissionIds: [scope.id, expect.any(String)] }, clients[1], {}],
  });
});

test("someone else's application of that name, and bad flags, are refused with nothing written", async () => {
  const { graph, shell, command } = await openTenant();
  graph.add({ uniqueName: "fleetsync" }, [randomUUID()]);
  expect(await shell.fails(command)).toContain("you are not one of its owners");
  expect(await shell.fails(`${command} --name "x') or ('1"`)).toContain("--name must be");
  expect(await shell.fails(`${command} --client-id api://x`)).toContain("--client-id must be a GUID");
  expect(await shell.fails(`${command} --client-id ${randomUUID()}`)).toContain("no application with the client id");
  expect(await shell.fails(`${command} --url http://fleetsync.example.com`)).toContain("Use https");
  expect(graph.writes).toBe(0);
});
