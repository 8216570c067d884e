import { randomUUID } from "node:crypto";
import type { ServerResponse } from "node:http";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import type { Bench } from "./context.ts";
import { createTroubledFleet, type Trouble } from "./troubled-fleet.ts";
import { peakRssMb } from "./usage.ts";

const TROUBLE_MS = 12_000;
const MB = Buffer.alloc(1e6, "x");
const megabytes = (count: number) => Array<Buffer>(count).fill(MB);
const send = (response: ServerResponse, parts: (string | Buffer)[], end = true) =>
  pipeline(Readable.from(parts), response, { end });

/** A well-formed Secret, or a page of one with a further page to come, padded to nearly the limit of one reply. */
const padded: Trouble = ({ url, method }, response) => {
  const name = /secrets\/([^?]+)/.exec(url!)?.[1];
  const secret = `{"kind":"Secret","metadata":{"name":"${name ?? "db"}","namespace":"shop","uid":"u","resourceVersion":"1","annotations":{"padding":"`;
  const page = `{"kind":"SecretList","metadata":{"continue":"${randomUUID()}"},"items":[`;
  const isList = method === "GET" && !name;
  return send(response, [isList ? page + secret : secret, ...megabytes(7), isList ? '"}}}]}' : '"}}}']);
};

function troubles(): Record<string, Trouble> {
  const bomb = gzipSync(Buffer.alloc(500e6, " "), { level: 1 });
  const dense = Buffer.from(`[${"{},".repeat(190_000)}{}]`);
  return {
    "60 MB": (_, response) => send(response, ['"', ...megabytes(60), '"']),
    "A refusal of 60 MB": (_, response) => send(response.writeHead(500), megabytes(60)),
    "7 MB, and then nothing": (_, response) => send(response, megabytes(7), false),
    "500 MB, compressed": (_, response) => response.writeHead(200, { "content-encoding": "gzip" }).end(bomb),
    "190,000 empty objects": (_, response) => response.end(dense),
    "Secrets and endless pages of 7 MB": padded,
  };
}

/** The most memory that the process takes while 40 clusters answer every call badly, as 8 secrets rotate and sweeps run. */
export default async function replies(bench: Bench) {
  const world = await bench.createWorld({ env: { FLEETSYNC_SWEEP_SECONDS: "4" } });
  const fleet = await createTroubledFleet(bench, world, { clusters: 40, secrets: 8 });
  for (const [name, trouble] of Object.entries(troubles())) {
    bench.progress(name);
    const instance = await world.restart();
    await fleet.rotateInto(trouble);
    await sleep(TROUBLE_MS);
    bench.report({ name, value: peakRssMb(instance), unit: "MB", atMost: 400, note: "peak resident memory" });
    await fleet.mend();
  }
}
