import type { Runtime } from "../runtime/runtime.ts";
import { armTransport } from "./aks/arm-transport.ts";
import type { Network } from "./connect.ts";
import { openObjectClient } from "./key-vault/sdk.ts";
import { socketTransport } from "./net/socket-transport.ts";

export function realNetwork(runtime: Runtime): Network {
  return {
    cluster: (endpoint) => socketTransport(runtime, endpoint),
    arm: (origin) => armTransport(runtime, origin),
    vault: openObjectClient,
  };
}
