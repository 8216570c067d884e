import type { ErrorCode } from "../../../common/error-codes.ts";
import { FleetsyncError, hasCode } from "../../../common/errors.ts";
import type { VaultObject } from "../../../providers/key-vault/api.ts";
import type { Runtime } from "../../../runtime/runtime.ts";
import { readCertificateBundle } from "./certificates.ts";
import type { ClassObject } from "./class-objects.ts";
import { describeObject, isPfxTyped } from "./values.ts";

export interface Dates {
  expiresOn?: string;
  notBefore?: string;
}

/** A version ends when the vault says so or when its certificate does, whichever comes first. */
export async function datesOf(
  runtime: Runtime,
  fetched: VaultObject,
  { encoding }: ClassObject,
  isTlsHalf: boolean,
): Promise<Dates> {
  const ends = [fetched.expiresOn, await certificateExpiry(runtime, fetched, encoding, isTlsHalf)];
  return { expiresOn: ends.filter(Boolean).sort()[0], notBefore: fetched.notBefore };
}

async function certificateExpiry(
  runtime: Runtime,
  fetched: VaultObject,
  encoding: ClassObject["encoding"],
  isTlsHalf: boolean,
): Promise<string | undefined> {
  const isDeclared = isTlsHalf || fetched.type === "cert" || isPfxTyped(fetched);
  if (!isDeclared && !fetched.value.reveal().includes("-----BEGIN CERTIFICATE-----")) return undefined;
  try {
    const { key, chain = "", expiresOn } = await readCertificateBundle(runtime, fetched, encoding);
    // A bundle of trusted authorities has no one date, and stays useful when one of them has expired.
    return isDeclared || key || chain.lastIndexOf("-----BEGIN") === 0 ? expiresOn : undefined;
  } catch (error) {
    if (hasCode(error, "InvalidCertificate")) return undefined;
    throw error;
  }
}

/** Why a version should not be in use now, if there is a reason. It continues a sentence about the version. */
export function validityFault(
  { expiresOn, notBefore }: Dates,
  nowMs: number,
): { code: ErrorCode; text: string } | undefined {
  if (expiresOn && Date.parse(expiresOn) <= nowMs)
    return { code: "VaultObjectExpired", text: `expired on ${expiresOn}` };
  if (notBefore && Date.parse(notBefore) > nowMs) {
    return { code: "VaultObjectNotYetValid", text: `is not valid before ${notBefore}` };
  }
  return undefined;
}

/** The vault returns such versions like any other. */
export function checkValidNow(fetched: VaultObject, dates: Dates, nowMs: number): void {
  const fault = validityFault(dates, nowMs);
  if (!fault) return;
  const problem = `${describeObject(fetched)} ${fault.text}, so it does not replace the delivered one.`;
  throw new FleetsyncError(fault.code, { problem, remedy: "Add a version that is valid now, or change its dates." });
}
