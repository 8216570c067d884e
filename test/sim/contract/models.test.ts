import { describe } from "vitest";
import { KubernetesModel } from "../models/kubernetes.ts";
import { NomadModel } from "../models/nomad.ts";
import type { WireReply, WireRequest } from "../models/wire.ts";
import { kubernetesContract } from "./kubernetes-contract.ts";
import { ManualWorld } from "./manual-world.ts";
import { NEEDED_VARIABLE, nomadContract, SCRIPTS } from "./nomad-contract.ts";
import type { Side } from "./side.ts";

const token = "secret";

function modelSide(world: ManualWorld, model: { handle(request: WireRequest): WireReply }): Side {
  return { token, send: async (request) => model.handle(request), wait: async (ms) => world.advance(ms) };
}

describe("the Kubernetes model", () => {
  const world = new ManualWorld();
  kubernetesContract(modelSide(world, new KubernetesModel(world, { token, controllers: false })));
});

describe("the Nomad model", () => {
  const world = new ManualWorld();
  const model = new NomadModel(world, {
    token,
    acceptsJob(job, readVariable) {
      const { Config, Templates } = job.TaskGroups[0]!.Tasks[0]!;
      return Templates ? !!readVariable(NEEDED_VARIABLE) : !Config.args.includes(SCRIPTS.crashes);
    },
  });
  nomadContract({ ...modelSide(world, model), addNamespace: async (name) => model.addNamespace(name) });
});
