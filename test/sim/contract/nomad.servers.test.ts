import { beforeAll } from "vitest";
import { nomadCall } from "../../../sandbox/nomad.ts";
import { useNomad } from "../../support/nomad.ts";
import { nomadContract, type NomadSide } from "./nomad-contract.ts";
import { realSide } from "./side.ts";

const nomad = useNomad();
const side = { addNamespace: (Name) => nomadCall(nomad, "POST", "/v1/namespace", { Name }) } as NomadSide;

beforeAll(() => void Object.assign(side, realSide(nomad)));

nomadContract(side, { concurrent: true });
