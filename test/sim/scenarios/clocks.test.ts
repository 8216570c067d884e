import { expect, test } from "vitest";
import { checkNeverOlder } from "../../promises/values.ts";
import { MINUTE, SECOND } from "../kernel/scheduler.ts";
import { setUpProviderClass, SyncOperator } from "../operators/syncs.ts";
import { simulate } from "./support.ts";

test("an instance that holds an older vault read writes no older value, though its clock is a minute ahead", () =>
  simulate(async (sim) => {
    const [ahead, other] = sim.installation.instances;
    ahead.clock.offsetMs = MINUTE;
    await setUpProviderClass(sim);
    for (const name of ["east", "west"]) {
      await new SyncOperator(sim, sim.random, await sim.register(name, "kubernetes", ["team"]), name).setUp();
    }
    await sim.sleep(2 * MINUTE);

    // The first instance reads the first rotation for east. The message for west is held up.
    const send = sim.workQueue.send.bind(sim.workQueue);
    sim.workQueue.send = (body, notBeforeMs) => {
      if (body.lane?.endsWith("/west")) sim.scheduler.after(4 * SECOND, () => send(body, notBeforeMs));
      else send(body, notBeforeMs);
    };
    other.process!.pause(SECOND);
    sim.rotate("shared-password");
    await sim.sleep(SECOND);
    sim.workQueue.send = send;

    // The other instance delivers the second rotation to both, and then the first gets that message.
    ahead.process!.pause(2 * SECOND);
    const newest = sim.rotate("shared-password");
    await sim.sleep(2 * SECOND);
    other.process!.pause(10 * SECOND);
    await sim.sleep(10 * SECOND);

    expect([...checkNeverOlder(sim.history)]).toEqual([]);
    expect(sim.sites.get("west")!.read({ thing: "secret", namespace: "team", name: "west" })?.password).toBe(
      newest.value,
    );
  }));
