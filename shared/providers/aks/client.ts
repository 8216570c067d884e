import type { z } from "zod";
import { FleetsyncError } from "../../common/errors.ts";
import { tryJson } from "../../common/json.ts";
import { parseYamlDocument } from "../../common/yaml.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import type { Identity } from "../entra/api.ts";
import { checkAddress } from "../net/address.ts";
import { retryAfterMs, type HttpReply, type Transport } from "../net/transport.ts";
import type { AksApi, Begun } from "./api.ts";
import { AksRefusal, refusal } from "./errors.ts";
import { Credentials, KubeconfigAddress, ManagedCluster, OperationStatus, PoolUpgradeProfile } from "./wire.ts";

/**
 * Do not raise this lightly. From 2026-04-01 a pool's image is writable, so a PUT that sends back the image that it
 * read could roll the pool back.
 */
const API_VERSION = "2025-10-01";

interface Call {
  /** Completes "refused to ...". */
  what: string;
  method?: "PUT" | "POST";
  url: string;
  body?: unknown;
  ifMatch?: string | null;
}

interface Reply extends Begun {
  body: unknown;
}

/** How every cluster's client reaches Azure Resource Manager. */
export interface Arm {
  runtime: Runtime;
  url: string;
  identity: Identity;
  transport: Transport;
}

export class AksClient implements AksApi {
  readonly name: string;
  readonly #url: string;
  readonly #origin: string;
  readonly #arm: Arm;

  constructor(arm: Arm, clusterId: string) {
    const segments = clusterId.split("/").filter(Boolean);
    this.name = segments.at(-1) ?? "";
    this.#url = [arm.url.replace(/\/$/, ""), ...segments.map(encodeURIComponent)].join("/");
    this.#origin = new URL(arm.url).origin;
    this.#arm = arm;
  }

  read(): Promise<ManagedCluster> {
    return this.#fetch(ManagedCluster, { what: `read the AKS cluster '${this.name}'`, url: this.#at("") });
  }

  write(cluster: ManagedCluster): Promise<Begun> {
    const what = `upgrade the AKS cluster '${this.name}'`;
    return this.#send({ what, method: "PUT", url: this.#at(""), body: cluster, ifMatch: cluster.eTag });
  }

  async offeredImage(pool: string): Promise<string> {
    const what = `tell the newest image for the pool '${pool}' of '${this.name}'`;
    const url = this.#at(`/agentPools/${encodeURIComponent(pool)}/upgradeProfiles/default`);
    return (await this.#fetch(PoolUpgradeProfile, { what, url })).properties.latestNodeImageVersion;
  }

  upgradeImage(pool: string): Promise<Begun> {
    const url = this.#at(`/agentPools/${encodeURIComponent(pool)}/upgradeNodeImageVersion`);
    return this.#send({ what: `upgrade the image of the pool '${pool}' of '${this.name}'`, method: "POST", url });
  }

  async operation(url: string): Promise<OperationStatus | undefined> {
    if (!this.#isOwn(url)) return undefined;
    try {
      return await this.#fetch(OperationStatus, { what: `report on the upgrade of '${this.name}'`, url });
    } catch (error) {
      if (error instanceof AksRefusal && [403, 404].includes(error.replyStatus)) return undefined;
      throw error;
    }
  }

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
    const { status, headers, text } = await this.#exchange(call);
    const reply = {
      body: tryJson(text),
      retryAfterMs: retryAfterMs(headers["retry-after"], this.#arm.runtime.nowMs()),
    };
    if (status >= 300) throw refusal({ ...reply, status }, call.what);
    const operationUrl = headers["azure-asyncoperation"]?.toString();
    return { ...reply, operationUrl: this.#isOwn(operationUrl) ? operationUrl : undefined };
  }

  async #exchange({ what, method, url, body, ifMatch }: Call): Promise<HttpReply> {
    const { token } = await this.#arm.identity.token(`${this.#origin}/.default`);
    const headers = {
      authorization: `Bearer ${token}`,
      "content-type": "application/json",
      "user-agent": "fleetsync",
      ...(ifMatch && { "if-match": ifMatch }),
    };
    const { pathname, search } = new URL(url);
    try {
      return await this.#arm.transport({
        method: method ?? "GET",
        path: pathname + search,
        headers,
        body: JSON.stringify(body),
      });
    } catch (cause) {
      const code = (cause as NodeJS.ErrnoException).code ?? "connection failed";
      throw new FleetsyncError("AksUnreachable", {
        problem: `Azure did not answer the request to ${what} (${code}).`,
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
