import { invalidField } from "../../common/errors.ts";
import { certificatesToPem, keyToPem, readPem, type KeyMaterial } from "../../common/pem.ts";
import type { ResourceContext } from "../../framework/define.ts";
import { checkAddress } from "../../providers/net/address.ts";
import type { NomadApi, NomadConnection } from "../../providers/nomad/api.ts";
import type { NomadCluster, NomadClusterSpec } from "./schema.ts";

type Properties = NomadClusterSpec["properties"];

export function connectNomad(cluster: NomadCluster, context: ResourceContext): Promise<NomadApi> {
  return context.ports.clusters.nomad(`${cluster.uid} ${cluster.generation}`, async () => {
    const { spec } = await context.unseal(cluster);
    return readConnection(cluster.name, spec.properties);
  });
}

/** Takes the properties with their write-only fields. Throws a 400 for any that cannot be used. */
export function readConnection(name: string, properties: Properties): NomadConnection {
  const url = checkAddress(properties.address, "properties.address", { protocols: ["https", "http"] });
  const { region, token, headers, caCertificate, clientCertificate } = properties;
  if (url.protocol === "http:" && (caCertificate ?? clientCertificate) !== undefined) {
    throw invalidField("properties.address", "must start with https:// when a certificate is given");
  }
  const authorities = readField(properties, "caCertificate")?.certificates;
  const tls = { ca: authorities && certificatesToPem(authorities), ...readIdentity(properties) };
  return { name, url: url.href, tls, region, token, headers };
}

export function certificateExpiry(properties: Properties): string | undefined {
  const leaf = readField(properties, "clientCertificate")?.certificates[0];
  return leaf && new Date(leaf.validTo).toISOString();
}

function readIdentity(properties: Properties): { cert?: string; key?: string } {
  const certificates = readField(properties, "clientCertificate")?.certificates ?? [];
  const key = readField(properties, "clientKey")?.keys[0];
  const [leaf] = certificates;
  if (!leaf && !key) return {};
  if (!leaf) throw invalidField("properties.clientCertificate", "is required with properties.clientKey");
  if (!key) throw invalidField("properties.clientKey", "is required with properties.clientCertificate");
  if (!leaf.checkPrivateKey(key)) throw invalidField("properties.clientKey", "is not the client certificate's key");
  return { cert: certificatesToPem(certificates), key: keyToPem(key) };
}

function readField(
  properties: Properties,
  field: "caCertificate" | "clientCertificate" | "clientKey",
): KeyMaterial | undefined {
  const text = properties[field];
  if (text === undefined) return undefined;
  const fault = (problem: string): Error => invalidField(`properties.${field}`, problem);
  const material = readPem(text, fault);
  if (field === "clientKey") {
    if (material.keys.length === 0) throw fault("must hold a private key in PEM form");
  } else if (material.keys.length > 0) {
    throw fault("must not hold a private key, since anyone who reads the cluster can see this field");
  } else if (material.certificates.length === 0) {
    throw fault("must hold a certificate in PEM form");
  }
  return material;
}
