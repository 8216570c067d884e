import { expect, test } from "vitest";
import { addNomadSite, shellJob, useNomad, variableTemplate } from "../support/nomad.ts";
import { useWorld } from "../support/use-world.ts";

const nomad = useNomad();
const world = useWorld();

test("a real task prints a vault secret, and the new value after a rotation", async () => {
  world.vault.setSecret("db", "first");
  const site = await addNomadSite(world, nomad);
  await site.sync({ mapping: { password: "db" }, properties: { targetName: "nomad/jobs/api" } });
  const JobHCL = shellJob("api", {
    script: "cat secrets/value; echo; sleep 600",
    task: variableTemplate("nomad/jobs/api", "password"),
  });
  await site.call("POST", "/v1/jobs", { Job: await site.call("POST", "/v1/jobs/parse", { JobHCL }) });
  await expect.poll(() => site.output("api")).toBe("first\n");
  await world.rotate("db", "second");
  await expect.poll(() => site.output("api")).toBe("first\nsecond\n");
});
