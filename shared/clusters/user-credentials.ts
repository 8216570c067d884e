// Mints short-lived kubeconfigs for people, from a token of the cluster's `userServiceAccount`.

import { stringify } from "yaml";
import { z } from "zod";
import { FleetsyncError } from "../common/errors.ts";
import type { Action, Resource } from "../engine/index.ts";
import { defineAction, type ResourceContext } from "../framework/define.ts";
import type { ClusterEndpoint } from "../providers/net/transport.ts";
import type { Ports } from "../providers/ports.ts";
import type { UserServiceAccount } from "./host/user-account.ts";
import { asKubernetes, openHost, registrationId } from "./hosts.ts";

const LIFETIME_SECONDS = 3600;

interface WithAccount {
  properties: { userServiceAccount?: UserServiceAccount };
}

export interface MintedKubeconfig {
  name: string;
  /** In base64. */
  value: string;
}

const CredentialRequest = z.strictObject({
  authenticationMethod: z
    .literal("Token", { error: "must be 'Token': the kubeconfig holds a ServiceAccount's token" })
    .optional(),
  // Azure's clients must send it. There is no relay, so the kubeconfig always has the API server's own address.
  clientProxy: z.boolean().optional(),
});

export function listClusterUserCredential<Spec, State>(
  clusterIdOf: (registration: Resource<Spec, State>) => string,
): Action<Spec, State, Ports> {
  return defineAction({
    right: "own",
    input: CredentialRequest,
    run: async (registration, _request, context) => ({
      reply: { kubeconfigs: [await mintKubeconfig(clusterIdOf(registration), context)] },
    }),
  });
}

/** A kubeconfig with a new token of the cluster's `userServiceAccount`. It is named after the cluster by default. */
export async function mintKubeconfig(
  clusterId: string,
  context: ResourceContext,
  name?: string,
): Promise<MintedKubeconfig> {
  const registration = await context.store.get<Resource<WithAccount>>(registrationId(clusterId));
  const host = asKubernetes(await openHost(clusterId, context));
  const account = registration?.spec.properties.userServiceAccount;
  if (!account) {
    throw new FleetsyncError("UserServiceAccountMissing", {
      problem: `The cluster '${host.name}' names no account to mint a kubeconfig for.`,
      remedy: "Set its properties.userServiceAccount.",
    });
  }
  const { token } = await host.client.serviceAccountToken(account, { expirationSeconds: LIFETIME_SECONDS });
  const text = writeKubeconfig(name ?? host.name, host.client.endpoint, account.namespace, token);
  return { name: name ?? host.name, value: base64(text) };
}

function writeKubeconfig(name: string, endpoint: ClusterEndpoint, namespace: string, token: string): string {
  const { url, proxyUrl, tls } = endpoint;
  const cluster = {
    server: url,
    "certificate-authority-data": tls.ca && base64(tls.ca),
    "tls-server-name": tls.servername,
    "proxy-url": proxyUrl,
  };
  const kubeconfig = {
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name, cluster }],
    users: [{ name, user: { token } }],
    contexts: [{ name, context: { cluster: name, user: name, namespace } }],
    "current-context": name,
  };
  // kubectl reads YAML 1.1, in which a bare name such as `no` is not text.
  return stringify(kubeconfig, { lineWidth: 0, version: "1.1" });
}

function base64(text: string): string {
  return Buffer.from(text).toString("base64");
}
