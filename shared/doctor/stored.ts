import { keys, Sealer, type Job, type Keyring } from "../engine/index.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { check, type Check, type Finding } from "./checks.ts";
import type { Installation } from "./installation.ts";

/** Twice the time within which lost work is sent again. */
const OVERDUE_MS = 120_000;

export async function checkSealingKey(
  runtime: Runtime,
  openKeyring: () => Promise<Keyring>,
  installation: Installation | undefined,
): Promise<Check> {
  const remedy =
    "Restore the key with its old versions, and let the service read it: in a vault, by the role Key Vault Secrets User. Or send each credential again.";
  const look = async (): Promise<Finding> => {
    const keyring = await openKeyring();
    const { id } = await keyring.current();
    const sealer = new Sealer(runtime, keyring);
    const digestKey = await installation?.store.get<string>(keys.digestKey);
    const sealed = [...(installation?.records ?? []), { uid: keys.digestKey, sealed: digestKey?.value }];
    let older = 0;
    for (const each of sealed) {
      if (!each.sealed) continue;
      await sealer.open(each.sealed, each.uid);
      if (await sealer.reseal(each.sealed, each.uid)) older++;
    }
    if (older === 0) return `All that is sealed opens under the current version, ${id}.`;
    return {
      warning: `Values still sealed under an older version: ${older}.`,
      remedy: "Keep the older versions until a sweep has run.",
    };
  };
  return check("sealing key", remedy, look);
}

export async function checkWork(runtime: Runtime, installation: Installation | undefined): Promise<Check[]> {
  if (!installation) return [];
  const { store, records } = installation;
  const overdue = async (): Promise<Finding> => {
    const cutoffMs = runtime.nowMs() - OVERDUE_MS;
    const jobs = await store.scan<Job>({ prefix: keys.jobs, before: keys.job(cutoffMs) });
    const count = jobs.filter((job) => job.value.dueAtMs < cutoffMs).length;
    if (count === 0) return "None is overdue.";
    return {
      warning: `Jobs over two minutes late: ${count}.`,
      remedy: "Check that an instance is running, and read its log.",
    };
  };
  const failing = async (): Promise<Finding> => {
    const [first, ...more] = records.filter((record) => record.problem);
    if (!first) return "None reports a failure.";
    const warning = `Resources that report a failure: ${more.length + 1}, such as '${first.id}' (${first.problem?.code}).`;
    return { warning, remedy: "Each one's status says why." };
  };
  return Promise.all([check("work", "Check the store.", overdue), check("resources", "Check the store.", failing)]);
}
