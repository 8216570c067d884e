// Nothing here opens a socket or asks a real resolver.
import { isIP } from "node:net";
import fc from "fast-check";
import { expect, test } from "vitest";
import { checkAddress, createGuardedLookup, isRefusedIp } from "../../shared/providers/net/address.ts";
import { refusal } from "../support/refusal.ts";

test.each([
  ...["0.0.0.0", "0", "[::]", "[::ffff:0.0.0.0]", "[fe80::1]", "[FEBF::1]", "[fd00:ec2::254]", "168.63.129.16"],
  ...["100.100.100.200", "169.254.169.254.", "１６９.254.169.254", "%31%369.254.1.1", "Metadata.Google.Internal."],
])("%s is refused", (host) => {
  expect(refusal(() => checkAddress(`https://${host}:6443`, "f")).message).toMatch(/^f is a link-local/);
});

test("a link-local address is refused in every spelling, under any protocol", () => {
  const property = fc.property(fc.nat(255), fc.nat(255), fc.constantFrom("https", "socks5"), (c, d, protocol) => {
    const [low, dotted] = [c * 256 + d, `169.254.${c}.${d}`];
    const number = 0xa9fe0000 + low;
    const ipv4 = [dotted, `${number}`, `0x${number.toString(16)}`, `0251.0376.${low}`];
    const ipv6 = [`::ffff:${dotted}`, `::${dotted}`, `64:ff9b::${dotted}`, `2002:a9fe:${low.toString(16)}::1`];
    for (const host of [...ipv4, ...ipv6.map((ip) => `[${ip}]`)]) {
      expect(refusal(() => checkAddress(`${protocol}://${host}`, "f", { protocols: [protocol] })).message).toContain(
        "link-local",
      );
    }
    expect([...ipv4, ...ipv6, "fe80::1%eth0"].every(isRefusedIp)).toBe(true);
  });
  fc.assert(property, { seed: 1, numRuns: 30 });
});

test.each([
  "127.0.0.1",
  "[::1]",
  "10.0.0.1",
  "192.168.1.1",
  "[fd12::1]",
  "[::ffff:a00:1]",
  "169.255.0.1",
  "k8s.example",
])("%s is fine", (host) => expect(checkAddress(`https://${host}:6443/k8s`, "f").href).toBe(`https://${host}:6443/k8s`));

test.each([
  ["http://hunter2.example", "https://"],
  ["hunter2", "https://"],
  ["https://a:hunter2@k8s.example", "password"],
  ["https://k8s.example?t=hunter2", "query"],
  ["https://k8s.example/#", "fragment"],
])("%s is refused without being quoted", (url, cause) => {
  const { message } = refusal(() => checkAddress(url, "f"));
  expect(message).toContain(cause);
  expect(message).not.toContain("hunter2");
});

function look(answers: string[], all: boolean, failure: Error | null = null) {
  const addresses = answers.map((address) => ({ address, family: isIP(address) }));
  const lookup = createGuardedLookup((_name, _options, callback) => callback(failure, addresses));
  return new Promise((resolve, reject) => {
    lookup("k8s.example", { all }, (error, ...answer) => (error ? reject(error) : resolve(answer)));
  });
}

test("a lookup answers in the shape that was asked for", async () => {
  expect(await look(["10.0.0.1", "::1"], false)).toEqual(["10.0.0.1", 4]);
  expect(await look(["::1"], true)).toEqual([[{ address: "::1", family: 6 }]]);
  await expect(look([], true)).rejects.toMatchObject({ code: "ENOTFOUND" });
  await expect(look([], true, new Error("no DNS"))).rejects.toThrow("no DNS");
});

test.each([true, false])("one refused answer refuses the name (all: %s)", async (all) => {
  await expect(look(["10.0.0.1", "::ffff:169.254.0.1"], all)).rejects.toMatchObject({ code: "AddressRefused" });
});
