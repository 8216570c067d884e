import forge from "node-forge";

// Typed access to node-forge's ASN.1 tree. Each function throws when the value is absent or of another kind.

const { asn1, pki } = forge;

export type Asn1 = forge.asn1.Asn1;

/** forge's type declarations lack these options. */
const fromDer = asn1.fromDer as unknown as (
  bytes: string,
  options: { parseAllBytes: boolean; decodeBitStrings: boolean },
) => Asn1;

/** Bytes after the value are passed over, as OpenSSL does: some exporters pad their files with zeros. */
export function parseBer(bytes: Buffer): Asn1 {
  return fromDer(bytes.toString("binary"), { parseAllBytes: false, decodeBitStrings: false });
}

export function toDer(value: Asn1): Buffer {
  return Buffer.from(asn1.toDer(value).getBytes(), "binary");
}

export function children(parent: Asn1 | undefined): Asn1[] {
  if (!Array.isArray(parent?.value)) throw new Error("Expected a constructed value.");
  return parent.value;
}

export function child(parent: Asn1 | undefined, index: number): Asn1 {
  const found = children(parent)[index];
  if (!found) throw new Error("A field is missing.");
  return found;
}

/** BER lets a writer split an OCTET STRING into pieces. */
export function octetsOf(value: Asn1 | undefined): Buffer {
  if (typeof value?.value === "string") return Buffer.from(value.value, "binary");
  return Buffer.concat(children(value).map(octetsOf));
}

/** Read as unsigned. One that is too long for a number comes out as Infinity. */
export function integerOf(value: Asn1 | undefined): number {
  if (value?.type !== asn1.Type.INTEGER) throw new Error("Expected an INTEGER.");
  return octetsOf(value).reduce((sum, byte) => sum * 256 + byte, 0);
}

/** As forge's table names it, or else in dotted form. */
export function oidNameOf(value: Asn1 | undefined): string {
  if (value?.type !== asn1.Type.OID) throw new Error("Expected an OID.");
  const oid = asn1.derToOid(forge.util.createBuffer(octetsOf(value).toString("binary")));
  return pki.oids[oid] ?? oid;
}
