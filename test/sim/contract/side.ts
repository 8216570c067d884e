import { setTimeout as sleep } from "node:timers/promises";
import { Agent, request } from "undici";
import type { WireReply, WireRequest } from "../models/wire.ts";

/** A model or a real server, as a contract sees it. */
export interface Side {
  token: string;
  send(request: WireRequest): Promise<WireReply>;
  /** Lets time pass, whether real or virtual. */
  wait(ms: number): Promise<void>;
}

export interface Reply {
  status: number;
  /** Parsed if it is JSON, else text. */
  body: any;
}

export function parsed({ status, headers, text }: WireReply): Reply {
  return { status, body: text && headers["content-type"]?.includes("json") ? JSON.parse(text) : text };
}

/** Reads until `isDone`, and gives what was read then. */
export async function until<Value>(side: Side, read: () => Promise<Value>, isDone: (value: Value) => unknown) {
  for (let tries = 0; ; tries++) {
    const value = await read();
    if (isDone(value)) return value;
    if (tries === 300) throw new Error(`It stayed at ${JSON.stringify(value)}`);
    await side.wait(100);
  }
}

export function realSide({ url, ca, adminToken }: { url: string; ca?: string; adminToken: string }): Side {
  const dispatcher = new Agent({ connect: { ca }, connections: 8 });
  return {
    token: adminToken,
    async send({ path, ...options }) {
      const reply = await request(url + path, { ...options, dispatcher });
      const headers = { "content-type": String(reply.headers["content-type"]) };
      return { status: reply.statusCode, headers, text: await reply.body.text() };
    },
    wait: (ms) => sleep(ms),
  };
}
