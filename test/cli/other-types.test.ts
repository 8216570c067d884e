import { expect, test } from "vitest";
import { base64, fluxId, GIT } from "../support/flux.ts";
import { nomadClusterId, shellJob, useNomad } from "../support/nomad.ts";
import { ids } from "../support/sites.ts";
import { useWorld } from "../support/use-world.ts";
import { openShell, yaml } from "./support.ts";

const world = useWorld();
const nomad = useNomad({ serverOnly: true });

test("Nomad's and Flux's types, with their write-only fields, apply once and export cleanly", async () => {
  const { scope, write, ok } = await openShell(world);
  const id = nomadClusterId(scope, "edge");
  write(
    "nomad.yaml",
    yaml(
      { id: `${id}/jobs/api`, properties: { namespace: "shop", jobspec: shellJob("api"), detach: true } },
      { id: `${id}/variables/db`, properties: { namespace: "shop", items: { password: "hunter2" } } },
      { id: `${id}/namespaces/shop` },
      { id, properties: { address: nomad.url, caCertificate: nomad.ca, token: nomad.adminToken } },
    ),
  );
  const flux = {
    gitRepository: { ...GIT, httpsUser: "me" },
    configurationProtectedSettings: { httpsKey: base64("hunter2") },
  };
  // The cluster has no credential, so nothing is delivered.
  write(
    "flux.yaml",
    yaml({ kind: "Cluster", name: "east" }, { id: fluxId(ids.cluster(scope, "east"), "shop"), properties: flux }),
  );
  await ok("fleetsync apply -f nomad.yaml --wait; fleetsync apply -f flux.yaml");

  expect((await ok("fleetsync apply -f nomad.yaml -f flux.yaml")).match(/ unchanged$/gm)).toHaveLength(6);
  const exported = await ok("fleetsync export | tee all.yaml");
  for (const secret of ["hunter2", base64("hunter2"), nomad.adminToken]) expect(exported).not.toContain(secret);
  expect((await ok("fleetsync apply -f all.yaml")).match(/ unchanged$/gm)).toHaveLength(6);
});
