import { once } from "node:events";
import { createServer as createHttpServer } from "node:http";
import type { AddressInfo, Socket } from "node:net";
import { createServer } from "node:tls";
import { decodeJwt } from "jose";
import type { KeyPair } from "../../sandbox/system/tls.ts";
import { amqpContainer, type Broker } from "./service-bus-wire.ts";

const AUDIENCE = "https://servicebus.azure.net/";

/** Azure Service Bus Data Owner, or Receiver everywhere and Sender on these entities. */
export type BusRoles = "Owner" | { sender: string[] };

const isEntraToken = (token: string) => token.startsWith("eyJ") && decodeJwt(token).aud === AUDIENCE;

const QUEUE = `<entry xmlns="http://www.w3.org/2005/Atom"><id>https://localhost/queue</id><title type="text">queue</title>
<content type="application/xml"><QueueDescription xmlns="http://schemas.microsoft.com/netservices/2010/10/servicebus/connect">
<MessageCount>0</MessageCount><SizeInBytes>0</SizeInBytes><CreatedAt>2026-01-01T00:00:00Z</CreatedAt>
<UpdatedAt>2026-01-01T00:00:00Z</UpdatedAt><AccessedAt>2026-01-01T00:00:00Z</AccessedAt>
<CountDetails xmlns:d2p1="http://schemas.microsoft.com/netservices/2011/06/servicebus">
<d2p1:ActiveMessageCount>0</d2p1:ActiveMessageCount></CountDetails></QueueDescription></content></entry>`;

/**
 * The Service Bus stand-in as production reaches it: over TLS, with Entra tokens and roles. AMQP and the management API
 * share one port here, since the SDK takes one host for both. It checks a token's audience, and not its signature.
 */
export async function listenForTokens(broker: Broker, { cert, key }: KeyPair) {
  const access = { roles: "Owner" as BusRoles };
  const amqp = amqpContainer({
    ...broker,
    takesToken: isEntraToken,
    maySend: (path) => access.roles === "Owner" || access.roles.sender.includes(path),
  });
  const management = createHttpServer(({ headers }, response) => {
    const isOwner = access.roles === "Owner" && isEntraToken(headers.authorization?.replace("Bearer ", "") ?? "");
    response.writeHead(isOwner ? 200 : 401, { "content-type": "application/atom+xml" });
    response.end(isOwner ? QUEUE : "<Error><Code>401</Code><Detail>Manage claim is required.</Detail></Error>");
  });

  const sockets = new Set<Socket>();
  const server = createServer({ cert, key }, (socket) => {
    sockets.add(socket.setNoDelay().on("error", () => {}));
    socket.once("data", (opening: Buffer) => {
      socket.pause().unshift(opening);
      if (opening.toString("latin1").startsWith("AMQP")) (amqp.create_connection() as any).accept(socket);
      else management.emit("connection", socket);
      socket.resume();
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return Object.assign(access, {
    host: `localhost:${(server.address() as AddressInfo).port}`,
    stop() {
      server.close();
      for (const socket of sockets) socket.destroy(new Error("The namespace has stopped."));
    },
  });
}
