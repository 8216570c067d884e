import { BlockList, isIP } from "node:net";

const loopback = new BlockList();
loopback.addSubnet("127.0.0.0", 8, "ipv4");
loopback.addAddress("::1", "ipv6");

/** Whether a TCP connection to `host` stays on this machine. To Node, no host means localhost. */
export function mayConnect(host: string | null | undefined): boolean {
  if (!host || host.toLowerCase() === "localhost") return true;
  const family = isIP(host);
  return family !== 0 && loopback.check(host, family === 4 ? "ipv4" : "ipv6");
}

/** Whether `dns.lookup` can answer with no name server. It hands an address back as it is, and `listen` needs that. */
export function mayLookUp(host: string | null | undefined): boolean {
  return mayConnect(host) || isIP(host ?? "") !== 0;
}
