import { kindOf, PLACEMENTS, type PayloadKind, type Variant } from "../spec/schema.ts";
import { fluxPayload } from "./flux.ts";
import { nomadJobPayload } from "./nomad-job.ts";
import type { Payload } from "./payload.ts";
import { secretPayload } from "./secret.ts";

export const PAYLOADS: Record<PayloadKind, Payload> = {
  secret: secretPayload,
  flux: fluxPayload,
  nomadJob: nomadJobPayload,
};

export function payloadOf(variant: Variant): Payload {
  return PAYLOADS[kindOf(variant)];
}

export function targetTypeOf({ collection }: Payload): string {
  return `${PLACEMENTS}/${collection}`;
}
