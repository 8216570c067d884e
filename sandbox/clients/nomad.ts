import { Agent, request } from "undici";
import { FleetsyncError } from "../../shared/common/errors.ts";
import type { KeyPair } from "../system/tls.ts";

/** How to reach a Nomad cluster as its administrator. */
export interface NomadAccess {
  url: string;
  /** A management token. */
  adminToken: string;
  /** Set when it serves HTTPS. */
  ca?: string;
  /** Set when it asks for a client certificate. */
  clientCertificate?: KeyPair;
}

export interface NomadReply<Body> {
  status: number;
  /** Parsed when it is JSON, and otherwise the text. */
  body: Body;
}

const agents = new WeakMap<NomadAccess, Agent>();

function agentFor(nomad: NomadAccess): Agent {
  const agent =
    agents.get(nomad) ?? new Agent({ connections: 8, connect: { ca: nomad.ca, ...nomad.clientCertificate } });
  agents.set(nomad, agent);
  return agent;
}

export async function nomadRequest<Body = unknown>(
  nomad: NomadAccess,
  method: string,
  path: string,
  body?: unknown,
): Promise<NomadReply<Body>> {
  const reply = await request(nomad.url + path, {
    method,
    dispatcher: agentFor(nomad),
    headers: { "x-nomad-token": nomad.adminToken },
    body: JSON.stringify(body),
  });
  const text = await reply.body.text();
  const isJson = text && String(reply.headers["content-type"]).includes("json");
  return { status: reply.statusCode, body: (isJson ? JSON.parse(text) : text) as Body };
}

/** The body of a request that must succeed. */
export async function nomadCall<Body = unknown>(
  nomad: NomadAccess,
  method: string,
  path: string,
  body?: unknown,
): Promise<Body> {
  const reply = await nomadRequest<Body>(nomad, method, path, body);
  if (reply.status < 300) return reply.body;
  const problem = `Nomad answered ${reply.status} to ${method} ${path}: ${JSON.stringify(reply.body)}`;
  throw new FleetsyncError("SandboxRequestFailed", { problem });
}

/** A new token with a policy of its own. Gives its secret. */
export async function createNomadToken(nomad: NomadAccess, name: string, rules: string): Promise<string> {
  await nomadCall(nomad, "POST", `/v1/acl/policy/${name}`, { Name: name, Rules: rules });
  const token = { Name: name, Type: "client", Policies: [name] };
  return (await nomadCall<{ SecretID: string }>(nomad, "POST", "/v1/acl/token", token)).SecretID;
}

export interface NomadVariable {
  Items: Record<string, string>;
  CreateIndex: number;
  ModifyIndex: number;
}

export async function readVariable(
  nomad: NomadAccess,
  namespace: string,
  path: string,
): Promise<NomadVariable | undefined> {
  const reply = await nomadRequest<NomadVariable>(nomad, "GET", `/v1/var/${path}?namespace=${namespace}`);
  return reply.status === 200 ? reply.body : undefined;
}
