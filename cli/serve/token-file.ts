import { randomBytes } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { decodeTextFile } from "../../shared/common/text.ts";
import { badOption } from "./listener.ts";

/** The token in the file, which is made, readable by its owner alone, when it is missing. */
export function tokenFromFile(file: string): string {
  if (!existsSync(file))
    writeFileSync(file, `${randomBytes(32).toString("base64url")}\n`, { mode: 0o600, flag: "wx", flush: true });
  const token = decodeTextFile(readFileSync(file))?.trim() ?? "";
  if (/^[!-~]+$/.test(token)) return token;
  throw badOption(
    `The file '${file}' must hold one token, in printable ASCII with no spaces. Delete it to get a new one.`,
  );
}
