import { classBody, ids, syncBody } from "../../support/sites.ts";
import type { Deployment, Site } from "../deployment.ts";
import { writeKey } from "../../promises/history.ts";
import type { Random } from "../random.ts";
import { TARGET_PREFIX } from "../watchers.ts";
import type { Actor } from "./actor.ts";
import { createClient, type Intent } from "./client.ts";
import { addVersion, rotator } from "./rotations.ts";

const SECRETS = ["red", "green", "blue"];
const SYNCS_PER_SITE = 2;
const CLASS = "shared";
const API_VERSION = "2024-08-21-preview";

/** Syncs on every site, which share three vault secrets, and someone who rotates those. */
export async function syncActors(deployment: Deployment, random: Random): Promise<Actor[]> {
  const { world, sites } = deployment;
  for (const secret of SECRETS) addVersion(deployment, secret);
  await world.api.put(ids.providerClass(world.group, CLASS), classBody(world, SECRETS));
  await world.api.put(`${world.group}/providers/FleetSync.Authorization/roleAssignments/queue`, {
    properties: { principalId: "queue", role: "Contributor" },
  });
  const syncs = Array.from({ length: SYNCS_PER_SITE * sites.length }, (_, index) =>
    syncActor(deployment, sites[index % sites.length], index, random.fork(`sync ${index}`)),
  );
  return [...syncs, rotationActor(deployment, random.fork("rotations"))];
}

function rotationActor(deployment: Deployment, random: Random): Actor {
  const rotate = rotator(deployment, createClient(deployment, random.fork("client")), random.fork("events"));
  return { restMs: [20, 6000], step: async () => rotate(random.pick(SECRETS)) };
}

function syncActor(deployment: Deployment, site: Site, index: number, random: Random): Actor {
  const { world, history } = deployment;
  const client = createClient(deployment, random.fork("client"));
  const resource = `${TARGET_PREFIX}sync-${index}`;
  const path = ids.sync(world.group, resource);
  const first = random.between(0, SECRETS.length - 1);
  const sources = { password: SECRETS[first], user: SECRETS[(first + 1) % SECRETS.length] };
  history.targets.push({ name: `${site.name}/${resource}`, site: site.name, resource, sources });

  const nextDeletes = random.deck([true, false, false]);
  const nextIsQueued = random.deck([true, false, false, false]);
  let write = 0;
  let exists = false;
  function nextIntent(): Intent {
    exists = !(exists && nextDeletes());
    if (!exists) return { resource, verb: "delete", method: "DELETE", path };
    const body = syncBody(site.locationId, CLASS, { ...sources, [writeKey(++write)]: sources.password });
    return { resource, verb: "put", write, method: "PUT", path, body };
  }

  return {
    resource,
    restMs: [50, 14_000],
    step() {
      const intent = nextIntent();
      const isQueued = nextIsQueued() && world.azure;
      return client.insist(() => (isQueued ? client.enqueue(intent, API_VERSION) : client.send(intent)));
    },
    async standing() {
      const reply = await client.call("GET", path);
      const ready = reply?.body.properties?.status?.conditions?.find(({ type }: any) => type === "Ready");
      return { exists: reply?.status !== 404, state: ready?.status === "True" ? "Ready" : JSON.stringify(ready) };
    },
  };
}
