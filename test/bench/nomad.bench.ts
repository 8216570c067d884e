import pLimit from "p-limit";
import { Pool } from "undici";
import { nomadCall, startNomad, type Nomad } from "../../sandbox/nomad.ts";
import { addNomadSite, type NomadSite } from "../support/nomad-sites.ts";
import { classBody, ids, syncBody } from "../support/sites.ts";
import type { Bench } from "./context.ts";
import { interleave, ratioFigure, timeFigure } from "./rounds.ts";
import { newValue } from "./synced-fleet.ts";
import { untilIdle } from "./usage.ts";

const COUNT = 1000;
/** As many as fleetsync opens. */
const CONNECTIONS = 16;
const PATHS = Array.from({ length: COUNT }, (_, index) => `app-${index}`);

/** Nomad stamps each write, so nothing need watch while the clock runs. Gives the first and the last, in ms. */
async function writeTimes(site: NomadSite, value: string) {
  const stubs: { ModifyTime: number }[] = await site.call("GET", "/v1/vars?prefix=app-");
  const times = stubs.map(({ ModifyTime }) => ModifyTime / 1e6);
  if (times.length !== COUNT || (await site.data(PATHS.at(-1)!))?.password !== value) return undefined;
  return { first: Math.min(...times), last: Math.max(...times) };
}

async function timeWrites(site: NomadSite, value: string, write: () => Promise<unknown>) {
  const startMs = Date.now();
  await write();
  const written = await writeTimes(site, value);
  if (!written || written.first < startMs) throw new Error("Not every Variable holds the new value.");
  return written.last - startMs;
}

/** The floor: a kept-alive client that only writes Variables, with no precondition. */
function bareWriter(bench: Bench, nomad: Nomad, { namespace, token }: NomadSite) {
  const pool = new Pool(nomad.url, { connections: CONNECTIONS, connect: { ca: nomad.ca } });
  bench.defer(() => pool.destroy());
  async function write(path: string, password: string) {
    const { statusCode, body } = await pool.request({
      method: "PUT",
      path: `/v1/var/${path}?namespace=${namespace}`,
      headers: { "x-nomad-token": token },
      body: JSON.stringify({ Items: { password } }),
    });
    await body.dump();
    if (statusCode !== 200) throw new Error(`The bare client got ${statusCode}.`);
  }
  return (value: string) => Promise.all(PATHS.map((path) => write(path, value)));
}

/** One rotation to 1,000 Variables of 1 KiB on one Nomad server, from the event until the last is written. */
export default async function nomadRotation(bench: Bench) {
  const nomad = await startNomad({ tls: bench.tls, serverOnly: true });
  bench.defer(nomad.stop);
  const world = await bench.createWorld();
  const [site, bareSite] = [await addNomadSite(world, nomad), await addNomadSite(world, nomad)];
  const settle = () => untilIdle(world.instances[0]);

  bench.progress(`creating ${COUNT} syncs`);
  world.vault.setSecret("db", newValue());
  await world.api.put(ids.providerClass(world.group, "db"), classBody(world, ["db"]));
  const body = syncBody(site.locationId, "db", { password: "db" });
  async function send(path: string) {
    const reply = await world.api.call("PUT", ids.sync(world.group, path), body);
    if (reply.status !== 201) throw new Error(`A sync was refused: ${reply.text}`);
  }
  const limit = pLimit(16);
  await Promise.all(PATHS.map((path) => limit(send, path)));
  do await settle();
  while ((await nomadCall<unknown[]>(nomad, "GET", `/v1/vars?prefix=app-&namespace=${site.namespace}`)).length < COUNT);

  const vaultReads: number[] = [];
  const writeBare = bareWriter(bench, nomad, bareSite);
  bench.progress("rotating");
  const { synced, bare } = await interleave({
    async synced() {
      const value = newValue();
      const version = world.vault.setSecret("db", value);
      const readsBefore = world.vault.reads.length;
      const elapsedMs = await timeWrites(site, value, () => world.announce(version).then(settle));
      vaultReads.push(world.vault.reads.length - readsBefore);
      return elapsedMs;
    },
    bare() {
      const value = newValue();
      return timeWrites(bareSite, value, () => writeBare(value));
    },
  });
  bench.report(timeFigure("1,000 Variables by syncs", synced));
  bench.report(timeFigure("1,000 Variables by the bare client", bare));
  bench.report(ratioFigure("Syncs against the bare client", synced, bare, 2.5));
  bench.report({ name: "Vault reads", value: Math.max(...vaultReads), atMost: 1, note: "most in a rotation" });
}
