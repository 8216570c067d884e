import { expect, inject, onTestFinished, test } from "vitest";
import { addNomadSite, startNomadProxy, useNomad } from "../support/nomad.ts";
import { useWorld } from "../support/use-world.ts";

const nomad = useNomad({ serverOnly: true });
const world = useWorld();

test.for([
  { recorded: undefined, overtaken: ["b"], last: ["c"] },
  { recorded: ["a"], overtaken: ["b"], last: ["c"] },
  { recorded: ["a"], overtaken: ["a", "b"], last: ["a"] },
])("an item goes with its mapping, also if its write was never recorded: %j", async ({ recorded, overtaken, last }) => {
  const proxy = await startNomadProxy(nomad, inject("tls"));
  onTestFinished(proxy.stop);
  world.vault.setSecret("db", "value");
  const site = await addNomadSite(world, nomad, { via: proxy, jobs: false });
  const sync = await site.prepare({ mapping: { a: "db" } });
  const put = (keys: string[]) => {
    const objectSecretMapping = keys.map((targetKey) => ({ sourcePath: "db", targetKey }));
    return world.api.call("PUT", sync.id, {
      ...sync.body,
      properties: { ...sync.body.properties, objectSecretMapping },
    });
  };
  if (recorded) await world.api.ended(await put(recorded));

  const hold = proxy.holdNext({ method: "PUT", path: `/v1/var/${sync.path}` });
  await put(overtaken);
  await hold.reached;
  const reply = await put(last);
  hold.release();
  expect((await world.api.ended(reply)).status).toBe("Succeeded");
  expect(Object.keys((await sync.data())!)).toEqual(last);

  // Once dropped, the name is free for others.
  await site.call("PUT", `/v1/var/${sync.path}`, { Items: { ...(await sync.data()), b: "theirs" } });
  await world.api.ended(await put(["d"]));
  expect(await sync.data()).toEqual({ b: "theirs", d: "value" });
});
