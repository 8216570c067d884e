import { setTimeout as sleep } from "node:timers/promises";
import { FleetsyncError, type ErrorBody } from "../shared/common/errors.ts";
import type { VersionQuery, VersionReport } from "../shared/resources/versions/schema.ts";

const PATIENCE_MS = 120_000;
const POLL_MS = 2;

export interface Address {
  id: string;
  apiVersion: string;
}

export interface Resource extends Address {
  body: object;
}

/** As much of a client of the resource API as a story needs. */
export class SandboxApi {
  constructor(
    readonly url: string,
    readonly token: string,
  ) {}

  /** Gives the id once the operation has succeeded. */
  async put({ id, apiVersion, body }: Resource): Promise<string> {
    const accepted = await this.#send("PUT", `${this.url}${id}?api-version=${apiVersion}`, body);
    const operationUrl = accepted.headers.get("azure-asyncoperation") ?? "";
    await until(`the operation on ${id} to end`, async () => {
      const operation = (await this.#send("GET", operationUrl)).body as { status: string; error?: ErrorBody };
      if (operation.status === "InProgress") return false;
      if (operation.status === "Succeeded") return true;
      throw storyFailed(`PUT ${id} ended as ${operation.status}. ${operation.error?.message ?? ""}`);
    });
    return id;
  }

  async get<Body>({ id, apiVersion }: Address): Promise<Body> {
    return (await this.#send("GET", `${this.url}${id}?api-version=${apiVersion}`)).body as Body;
  }

  /** Whether a version of a vault secret is still in use. */
  async versionReport(query: Required<VersionQuery>): Promise<VersionReport | undefined> {
    const { body } = await this.#send("GET", `${this.url}/inventory/versions?${new URLSearchParams(query).toString()}`);
    return (body as { value: VersionReport[] }).value[0];
  }

  /** Takes an action that is done when it is answered. */
  async post({ id, apiVersion }: Address, action: string, body: object): Promise<void> {
    await this.#send("POST", `${this.url}${id}/${action}?api-version=${apiVersion}`, body);
  }

  async #send(method: string, url: string, body?: object): Promise<{ headers: Headers; body: unknown }> {
    const headers = { authorization: `Bearer ${this.token}`, "content-type": "application/json" };
    const response = await fetch(url, { method, headers, body: JSON.stringify(body) }).catch(() => {
      throw storyFailed(`The service did not answer ${method} ${url}.`);
    });
    if (!response.ok) throw storyFailed(`${method} ${url} got ${response.status}: ${await response.text()}`);
    return { headers: response.headers, body: await response.json() };
  }
}

/** Polls closely by default, since stories report how long a change took. `what` completes "waiting for ...". */
export async function until(what: string, isSo: () => Promise<boolean>, pollMs: number = POLL_MS): Promise<void> {
  for (const deadlineMs = Date.now() + PATIENCE_MS; !(await isSo()); await sleep(pollMs)) {
    if (Date.now() > deadlineMs) throw storyFailed(`Gave up waiting for ${what} after ${PATIENCE_MS / 1000} s.`);
  }
}

export function storyFailed(problem: string): FleetsyncError {
  return new FleetsyncError("SandboxStoryFailed", { problem });
}
