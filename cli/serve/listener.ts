import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer as createHttpServer, type Server } from "node:http";
import { createServer as createHttpsServer } from "node:https";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { errorResponse, type Api } from "../../shared/api/app.ts";
import { FleetsyncError } from "../../shared/common/errors.ts";

export interface ListenOptions {
  port: number;
  host: string;
  tlsCert?: string;
  tlsKey?: string;
}

export interface Listener {
  url: string;
  /** Takes no more connections, and resolves when the requests under way have been answered. */
  drain(): Promise<void>;
}

/** Checks the TLS files at once, so that a bad one stops the start before anything is opened. */
export function prepareListener(options: ListenOptions): (api: Api) => Promise<Listener> {
  const server = createServer(options);
  // Longer than a load balancer's idle timeout, so that we never close a connection as it is being reused.
  server.keepAliveTimeout = 75_000;
  return async (api) => {
    const handle = getRequestListener(api, {
      overrideGlobalObjects: false,
      errorHandler: () =>
        errorResponse(new FleetsyncError("BadRequest", { problem: "The URL or the Host header is malformed." })),
    });
    server.on("request", (request, response) => void handle(request, response));
    await once(server.listen(options.port, options.host), "listening").catch((error: NodeJS.ErrnoException) => {
      throw badOption(`Cannot listen on --host ${options.host} and --port ${options.port} (${error.code}).`);
    });
    const { port } = server.address() as AddressInfo;
    const host = options.host.includes(":") ? `[${options.host}]` : options.host;
    return { url: `${options.tlsCert ? "https" : "http"}://${host}:${port}`, drain: () => drain(server) };
  };
}

async function drain(server: Server): Promise<void> {
  const closed = once(server.close(), "close");
  const closingIdle = setInterval(() => server.closeIdleConnections(), 50);
  await closed;
  clearInterval(closingIdle);
}

function createServer({ tlsCert, tlsKey }: ListenOptions): Server {
  if (!tlsCert && !tlsKey) return createHttpServer();
  if (!tlsCert || !tlsKey) throw badOption("--tls-cert and --tls-key must be given together.");
  const files = { cert: readPem("--tls-cert", tlsCert), key: readPem("--tls-key", tlsKey) };
  try {
    return createHttpsServer(files);
  } catch (error) {
    throw badOption(
      `--tls-cert and --tls-key are not a PEM certificate and its key (${(error as NodeJS.ErrnoException).code}).`,
    );
  }
}

function readPem(option: string, file: string): string {
  try {
    return readFileSync(file, "utf8").replace(/^\uFEFF/, "");
  } catch (error) {
    throw badOption(`${option}: cannot read '${file}' (${(error as NodeJS.ErrnoException).code}).`);
  }
}

export function badOption(problem: string): FleetsyncError {
  return new FleetsyncError("InvalidSetting", { problem });
}
