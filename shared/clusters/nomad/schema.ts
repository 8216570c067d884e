import { z } from "zod";
import type { Resource } from "../../engine/index.ts";
import { allowedVaults } from "../host/allowed-vaults.ts";

const RESERVED_HEADER =
  /^(x-nomad-token|host|connection|keep-alive|upgrade|expect|te|transfer-encoding|accept-encoding|content-(length|type|encoding))$/i;

const headers = z
  .record(
    z
      .string()
      .regex(/^[\w!#$%&'*+.^`|~-]{1,100}$/, "must be a header's name")
      .refine((name) => !RESERVED_HEADER.test(name), "is a header that fleetsync sets itself"),
    z.string().regex(/^[\x20-\x7e]{0,8000}$/, "must be one line of ASCII, of at most 8000 characters"),
  )
  .refine((all) => Object.keys(all).length <= 20, "must have at most 20 entries");

export const NomadClusterSpec = z.strictObject({
  properties: z.strictObject({
    address: z.string().max(2000).describe("Such as https://nomad.example.com:4646."),
    region: z
      .string()
      .regex(/^[\w.-]{1,128}$/, "must be a Nomad region's name")
      .optional()
      .describe("Default: the region of the agent at the address."),
    caCertificate: z.string().optional().describe("PEM. Default: the public roots."),
    clientCertificate: z.string().optional().describe("PEM, for mutual TLS."),
    clientKey: z.string().optional().describe("Write-only. PEM."),
    token: z
      .string()
      .trim()
      .regex(/^[\x21-\x7e]{1,8000}$/, "must be one word of ASCII")
      .optional()
      .describe("Write-only. An ACL token's secret."),
    headers: headers.optional().describe("Write-only. Sent with every request, for a proxy in front of Nomad."),
    allowedVaults,
  }),
});
export type NomadClusterSpec = z.output<typeof NomadClusterSpec>;

export interface NomadClusterState {
  connectivityStatus: "Connecting" | "Connected" | "Offline" | "Expired";
  lastConnectivityTime?: string;
  /** When the token or the client certificate expires, whichever is first. */
  credentialExpiresOn?: string;
}

export type NomadCluster = Resource<NomadClusterSpec, NomadClusterState>;
