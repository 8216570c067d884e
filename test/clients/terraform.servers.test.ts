import { describe, expect, inject, test } from "vitest";
import { readSecret } from "../../sandbox/kubernetes.ts";
import { shellQuote } from "../../sandbox/system/shell.ts";
import { DEFAULT_SUBSCRIPTION } from "../../shared/common/resource-id.ts";
import { AUDIENCE } from "../authorization/support.ts";
import { AZ, AZAPI, exampleIn, prepareExample, requestsIn, signInWithAz, TOFU } from "./support.ts";

const [east] = inject("clusters");
const GROUP = `/subscriptions/${DEFAULT_SUBSCRIPTION}/resourceGroups/default`;
const PLACEMENT = `${GROUP}/providers/FleetSync.Rollouts/placements/store-db`;

describe.skipIf(!AZ || !TOFU || !AZAPI)("Terraform's azapi provider (optional)", { timeout: 900_000 }, () => {
  test("the manual's example is planned, applied, found unchanged, changed, imported and destroyed", async () => {
    const session = await signInWithAz();
    const { world, shell } = session;
    await prepareExample(session, east);
    shell.write("main.tf", exampleIn("hcl"));
    shell.install("tofu", `exec ${shellQuote(TOFU!)} "$@"`);
    Object.assign(shell.env, {
      TF_CLI_CONFIG_FILE: shell.write(
        "tofurc",
        `provider_installation {\n dev_overrides {\n "Azure/azapi" = "${AZAPI}"\n }\n}`,
      ),
      TF_CLI_ARGS: "-no-color",
      TF_VAR_url: world.api.url,
      TF_VAR_audience: AUDIENCE,
    });
    expect(await shell.ok("tofu plan")).toContain("4 to add");
    await shell.ok("tofu apply -auto-approve");
    expect((await world.api.get(PLACEMENT)).properties).toMatchObject({
      provisioningState: "Succeeded",
      namespaces: ["shop"],
    });
    await shell.ok("tofu plan -detailed-exitcode");

    await expect.poll(async () => (await readSecret(east, "shop", "store-db"))?.data.password.toString()).toBe("first");
    expect(await shell.ok("cat terraform.tfstate")).not.toContain(east.adminToken);

    const member = `${GROUP}/providers/Microsoft.ContainerService/fleets/stores/members/store-1`;
    for (const [given, shown] of [
      ['{ tier = "edge" }', { tier: "edge" }],
      ["null", undefined],
    ] as const) {
      shell.write("main.tf", exampleIn("hcl").replace("cluster.id }", `cluster.id, labels = ${given} }`));
      await shell.ok("tofu apply -auto-approve");
      expect((await world.api.get(member)).properties.labels).toEqual(shown);
    }

    await world.api.patch(PLACEMENT, { properties: { namespaces: ["drifted"] } });
    expect(await shell.ok("tofu apply -auto-approve")).toContain("1 changed");
    expect((await world.api.get(PLACEMENT)).properties.namespaces).toEqual(["shop"]);

    await shell.ok(
      `tofu state rm azapi_resource.db && tofu import azapi_resource.db '${PLACEMENT}?api-version=2026-12-01'`,
    );
    expect(await shell.ok("tofu apply -auto-approve")).toMatch(/0 added, \d changed, 0 destroyed/);
    await shell.ok("tofu plan -detailed-exitcode");

    expect(await shell.ok("tofu destroy -auto-approve")).toContain("4 destroyed");
    expect(await world.api.list(`${GROUP}/resources`)).toEqual([]);
    expect(requestsIn(world.log()).filter(({ path }) => path.startsWith("//"))).toEqual([]);
  });
});
