import { execFileSync, spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { createScratchDirectory } from "../../sandbox/system/cleanup.ts";
import { durationMs } from "../../shared/delivery/flux/spec/duration.ts";
import type { LiveObject } from "../../shared/delivery/flux/plan.ts";
import { deletableNow } from "../../shared/delivery/flux/remove.ts";
import { sshPublicKey } from "../../shared/delivery/flux/ssh-keys.ts";
import { fluxHealthOf, readStatus } from "../../shared/delivery/flux/status.ts";

const object = (kind: LiveObject["kind"], name: string, rest: Partial<LiveObject>): LiveObject => ({
  kind,
  name,
  metadata: { name, uid: name, resourceVersion: "1", generation: 2 },
  ...rest,
});
const ready = (status: string, observedGeneration = 2, more = {}) => [
  { type: "Ready", status, observedGeneration, ...more },
];

describe("health", () => {
  const fetched = { observedGeneration: 2, conditions: ready("True"), artifact: { revision: "new" } };
  const applied = { observedGeneration: 2, conditions: ready("True"), lastAppliedRevision: "new" };
  const failed = { observedGeneration: 1, conditions: ready("False"), lastAttemptedRevision: "new" };
  const former = { observedGeneration: 1, conditions: ready("True", 1) };
  const unfetched = (message: string) => ({
    conditions: ready("False", 2, { reason: "ArtifactFailed", message }),
    lastAttemptedRevision: "old",
  });

  function judge(source: LiveObject["status"], kustomization: LiveObject["status"], generation = 7) {
    const objects = [
      object("GitRepository", "a", { status: source }),
      object("Kustomization", "a-b", { status: kustomization }),
    ];
    return fluxHealthOf(
      { generation: 7, status: readStatus({ objects, releases: [], suspend: false }, String) },
      generation,
    );
  }

  test.for<[string, string, LiveObject["status"], LiveObject["status"]]>([
    ["healthy", "all is Ready at the present generation and revision", fetched, applied],
    ["progressing", "no controller has looked", { observedGeneration: -1 }, { observedGeneration: -1 }],
    ["progressing", "the source is Ready for its former generation", { ...fetched, ...former }, applied],
    ["progressing", "the kustomization is Ready for its former generation", fetched, { ...applied, ...former }],
    ["progressing", "the former revision is applied", fetched, { ...applied, lastAppliedRevision: "old" }],
    ["progressing", "the former revision failed", fetched, { ...failed, lastAttemptedRevision: "old" }],
    [
      "progressing",
      "a dependency is not ready",
      fetched,
      { conditions: ready("False", 2, { reason: "DependencyNotReady" }) },
    ],
    ["progressing", "the artifact was not there yet", fetched, unfetched("Source artifact not found, retrying in 30s")],
    ["failing", "the path is not in the artifact", fetched, unfetched("kustomization path not found: stat ./apps")],
    ["failing", "the present revision failed", fetched, failed],
    ["failing", "the source cannot be fetched", { ...fetched, conditions: ready("False") }, applied],
  ])("is %s when %s", ([kind, , source, kustomization]) => expect(judge(source, kustomization).kind).toBe(kind));

  test("a status from an earlier plan says nothing of this one", () => {
    expect(judge(fetched, applied, 8).kind).toBe("progressing");
  });

  test("a failure is final only when Flux has stalled", () => {
    expect(judge({ conditions: ready("False") }, applied)).toMatchObject({ stalled: false });
    expect(judge({ conditions: [...ready("False"), { type: "Stalled", status: "True" }] }, applied)).toMatchObject({
      stalled: true,
    });
  });
});

test("every kustomization is deleted in the end, and never before one that depends on it unless there is a cycle", () => {
  const edges = fc.array(fc.array(fc.nat(7), { maxLength: 3 }), { minLength: 1, maxLength: 8 });
  const property = fc.property(edges, fc.boolean(), (graph, acyclic) => {
    let left = graph.map((targets, index) => {
      const dependsOn = targets
        .filter((target) => !acyclic || target < index)
        .map((target) => ({ name: `k${target}` }));
      return object("Kustomization", `k${index}`, { spec: { dependsOn } });
    });
    while (left.length > 0) {
      const now = deletableNow(left);
      expect(now).not.toEqual([]);
      const needed = left.flatMap(({ spec }) => spec!.dependsOn!.map(({ name }) => name));
      if (acyclic) expect(now.filter(({ name }) => needed.includes(name))).toEqual([]);
      left = left.filter((each) => !now.includes(each));
    }
  });
  fc.assert(property, { seed: 4 });
});

test("durations are read as ISO 8601 has them", () => {
  expect(["PT30M", "P1D", "P1DT1H1M1.5S"].map(durationMs)).toEqual([1_800_000, 86_400_000, 90_061_500]);
  expect(["P", "PT", "P1DT", "PT0S", "P1M", "P8D", "30m"].filter(durationMs)).toEqual([]);
});

const hasKeygen = !spawnSync("ssh-keygen", ["-l", "-f", "/dev/null"]).error;
if (!hasKeygen) console.warn("Skipped the comparison with ssh-keygen, which is not on PATH.");

describe.skipIf(!hasKeygen)("the public key is the one that ssh-keygen gives (optional)", () => {
  test.for([
    ["rsa", "PEM"],
    ["rsa", "PKCS8"],
    ["ecdsa", "PEM"],
    ["ecdsa", "RFC4716"],
    ["ed25519", "RFC4716"],
  ])("for %s as %s", async ([type, format]) => {
    const directory = await createScratchDirectory("fleetsync-ssh");
    onTestFinished(directory.remove);
    const file = join(directory.path, "key");
    execFileSync("ssh-keygen", ["-q", "-t", type, "-m", format, "-N", "", "-C", "", "-f", file]);
    const asWindowsSavesIt = readFileSync(file, "utf8").replaceAll("\n", "\r\n");
    expect(sshPublicKey(asWindowsSavesIt)).toBe(readFileSync(`${file}.pub`, "utf8").trim());
  });
});
