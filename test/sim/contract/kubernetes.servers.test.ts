import { beforeAll, inject } from "vitest";
import { installFlux } from "../../support/flux.ts";
import { kubernetesContract } from "./kubernetes-contract.ts";
import { realSide } from "./side.ts";

const [cluster] = inject("clusters");

beforeAll(() => installFlux(cluster));

kubernetesContract(realSide(cluster));
