import { createDefaultHttpClient, createHttpHeaders, createPipelineRequest } from "@azure/core-rest-pipeline";
import type { HttpMethods, PipelineResponse } from "@azure/core-rest-pipeline";
import type { z } from "zod";
import { FleetsyncError } from "../../common/errors.ts";
import { tryJson } from "../../common/json.ts";
import { parseYamlDocument } from "../../common/yaml.ts";
import { checkAddress } from "../net/address.ts";
import { CALL_TIMEOUT_MS, retryAfterMs } from "../net/circuit-breaker.ts";
import type { Identity } from "../entra/identities.ts";
import { AksRefusal, refusal } from "./errors.ts";
import { Credentials, KubeconfigAddress, ManagedCluster, OperationStatus, PoolUpgradeProfile } from "./wire.ts";

/** From 2026-04-01 a pool's image is writable, and echoing an old one would mean a rollback. */
const API_VERSION = "2025-10-01";

/** It has no retries and follows no redirect: a write is never sent twice, nor the token to another host. */
const http = createDefaultHttpClient();

interface Call {
  /** Completes "refused to ...". */
  what: string;
  method?: HttpMethods;
  url: string;
  body?: unknown;
  ifMatch?: string | null;
}

interface Reply {
  body: unknown;
  /** Where to follow the work that the call began. */
  operationUrl?: string;
  retryAfterMs?: number;
}

export type Begun = Omit<Reply, "body">;

/** The few routes of the AKS API that fleetsync needs, for one cluster. */
export class AksClient {
  readonly name: string;
  readonly #url: string;
  readonly #origin: string;
  readonly #identity: Identity;

  constructor(armUrl: string, identity: Identity, clusterId: string) {
    const segments = clusterId.split("/").filter(Boolean);
    this.name = segments.at(-1) ?? "";
    this.#url = [armUrl.replace(/\/$/, ""), ...segments.map(encodeURIComponent)].join("/");
    this.#origin = new URL(armUrl).origin;
    this.#identity = identity;
  }

  read(): Promise<ManagedCluster> {
    return this.#fetch(ManagedCluster, { what: `read the AKS cluster '${this.name}'`, url: this.#at("") });
  }

  /** Only if the cluster is still as it was read. */
  write(cluster: ManagedCluster): Promise<Begun> {
    const what = `upgrade the AKS cluster '${this.name}'`;
    return this.#send({ what, method: "PUT", url: this.#at(""), body: cluster, ifMatch: cluster.eTag });
  }

  /** The one image that the cluster's region would give the pool now. */
  async offeredImage(pool: string): Promise<string> {
    const what = `tell the newest image for the pool '${pool}' of '${this.name}'`;
    const url = this.#at(`/agentPools/${encodeURIComponent(pool)}/upgradeProfiles/default`);
    return (await this.#fetch(PoolUpgradeProfile, { what, url })).properties.latestNodeImageVersion;
  }

  upgradeImage(pool: string): Promise<Begun> {
    const url = this.#at(`/agentPools/${encodeURIComponent(pool)}/upgradeNodeImageVersion`);
    return this.#send({ what: `upgrade the image of the pool '${pool}' of '${this.name}'`, method: "POST", url });
  }

  /** Resolves to nothing when the operation has been forgotten, or lies outside the identity's role. */
  async operation(url: string): Promise<OperationStatus | undefined> {
    if (!this.#isOwn(url)) return undefined;
    try {
      return await this.#fetch(OperationStatus, { what: `report on the upgrade of '${this.name}'`, url });
    } catch (error) {
      if (error instanceof AksRefusal && [403, 404].includes(error.replyStatus)) return undefined;
      throw error;
    }
  }

  /** Only for a cluster with Entra integration: any other answers this call with an administrator's credential. */
  async apiServerAddress(): Promise<{ server: string; ca?: string }> {
    const what = `tell the address of the AKS cluster '${this.name}'`;
    const url = `${this.#at("/listClusterUserCredential")}&format=exec`;
    const { kubeconfigs } = await this.#fetch(Credentials, { what, method: "POST", url });
    const field = `The kubeconfig of the AKS cluster '${this.name}'`;
    const kubeconfig = parseYamlDocument(fromBase64(kubeconfigs[0]?.value ?? ""), field);
    const cluster = KubeconfigAddress.safeParse(kubeconfig).data?.clusters[0]?.cluster;
    if (!cluster) throw unreadable(what);
    const ca = cluster["certificate-authority-data"];
    return { server: checkAddress(cluster.server, `${field}: server`).origin, ca: ca ? fromBase64(ca) : undefined };
  }

  #at(path: string): string {
    return `${this.#url}${path}?api-version=${API_VERSION}`;
  }

  #isOwn(url: string | undefined): boolean {
    return !!url && URL.canParse(url) && new URL(url).origin === this.#origin;
  }

  async #fetch<Schema extends z.ZodType>(schema: Schema, call: Call): Promise<z.output<Schema>> {
    const result = schema.safeParse((await this.#send(call)).body);
    if (!result.success) throw unreadable(call.what);
    return result.data;
  }

  async #send(call: Call): Promise<Reply> {
    const { status, headers, bodyAsText } = await this.#exchange(call);
    const reply = { body: tryJson(bodyAsText ?? ""), retryAfterMs: retryAfterMs(headers.get("retry-after")) };
    if (status >= 300) throw refusal({ ...reply, status }, call.what);
    const operationUrl = headers.get("azure-asyncoperation");
    return { ...reply, operationUrl: this.#isOwn(operationUrl) ? operationUrl : undefined };
  }

  async #exchange({ what, method, url, body, ifMatch }: Call): Promise<PipelineResponse> {
    const { token } = await this.#identity.token(`${this.#origin}/.default`);
    const headers = createHttpHeaders({
      authorization: `Bearer ${token}`,
      "content-type": "application/json",
      "user-agent": "fleetsync",
      ...(ifMatch && { "if-match": ifMatch }),
    });
    const abortSignal = AbortSignal.timeout(CALL_TIMEOUT_MS);
    // The settings allow plain HTTP only on loopback.
    const request = { url, method, headers, body: JSON.stringify(body), abortSignal, allowInsecureConnection: true };
    try {
      return await http.sendRequest(createPipelineRequest(request));
    } catch (cause) {
      const code = (cause as NodeJS.ErrnoException).code ?? "connection failed";
      throw new FleetsyncError("AksUnreachable", {
        problem: `Azure did not answer the request to ${what} (${abortSignal.aborted ? "timed out" : code}).`,
        remedy: "Check the network path to FLEETSYNC_ARM_URL.",
        transient: true,
        cause,
      });
    }
  }
}

function fromBase64(text: string): string {
  return Buffer.from(text, "base64").toString("utf8");
}

function unreadable(what: string): FleetsyncError {
  return new FleetsyncError("AksReplyUnreadable", {
    problem: `The answer to the request to ${what} is not one that AKS gives.`,
    remedy: "Check FLEETSYNC_ARM_URL.",
  });
}
