import { createServer } from "node:https";
import { expect, onTestFinished, test } from "vitest";
import { listenOnLoopback } from "../../sandbox/stand-ins/server.ts";
import { ec, intermediate, root, rsa } from "../support/certificates.ts";
import { startForwardProxy } from "../support/forward-proxy.ts";
import { clientsAt } from "./support.ts";

const servername = "shop.example";

/** What each client makes of a server with this chain, directly and through a tunnel. */
async function outcomes(cert: string, tls: { ca: string; servername?: string }) {
  const server = createServer({ cert, key: rsa.key }, ({ url }, response) =>
    response.end(url === "/version" ? '{"gitVersion":"v1.34.3"}' : '"leader"'),
  );
  const [{ url, stop }, proxy] = await Promise.all([listenOnLoopback(server, "https"), startForwardProxy()]);
  onTestFinished(() => Promise.all([stop(), proxy.stop()]).then(() => undefined));
  const calls = [undefined, proxy.url].flatMap((proxyUrl) => {
    const { kubernetes, nomad } = clientsAt({ name: "edge", url, proxyUrl, tls: { servername, ...tls } });
    return [kubernetes.version(), nomad.checkAddress()];
  });
  const ends = await Promise.allSettled(calls);
  return [...new Set(ends.map((end) => (end.status === "fulfilled" ? "trusted" : end.reason.code)))];
}

test.each([
  ["the root", rsa.chain, root],
  ["only the intermediate", rsa.leaf, intermediate],
  ["only the intermediate, of a server that sends its whole chain", rsa.chain, intermediate],
  ["the server's own certificate", rsa.leaf, rsa.leaf],
])("a CA that is %s is trusted, as by kubectl", async (_, cert, ca) => {
  expect(await outcomes(cert, { ca })).toEqual(["trusted"]);
});

test("another server's certificate from the same intermediate vouches for nothing, and the name must still match", async () => {
  expect(await outcomes(rsa.chain, { ca: ec.leaf })).toEqual(["ClusterTlsFailed"]);
  expect(await outcomes(rsa.chain, { ca: intermediate, servername: "another.test" })).toEqual(["ClusterTlsFailed"]);
});
