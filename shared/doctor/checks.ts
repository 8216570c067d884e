import { asFleetsyncError } from "../common/errors.ts";

export interface Check {
  /** Such as `store` or `cluster east`. */
  name: string;
  /** A warning needs a look, yet does not fail the command. */
  status: "ok" | "warning" | "failed";
  message: string;
  code?: string;
  remedy?: string;
}

/** A plain sentence means that all is well. */
export type Finding = string | { warning: string; remedy: string };

/** `remedy` is for any failure, and follows what the error itself advises. */
export async function check(name: string, remedy: string, look: () => Promise<Finding>): Promise<Check> {
  try {
    const found = await look();
    if (typeof found === "string") return { name, status: "ok", message: found };
    return { name, status: "warning", message: found.warning, remedy: found.remedy };
  } catch (thrown) {
    const { code, message } = asFleetsyncError(thrown);
    return { name, status: "failed", message, code, remedy };
  }
}
