import { FleetsyncError } from "../../shared/common/errors.ts";
import type { InventoryTarget } from "../../shared/resources/inventory/items/schema.ts";
import { Service } from "../client/service.ts";
import { printData, say, type Format } from "../client/terminal.ts";
import { targetTable } from "./inventory-tables.ts";
import { checkGone, listVersions, type GoneOptions } from "./versions.ts";

export interface WhereOptions extends Partial<GoneOptions> {
  output: Format;
  timeout: number;
  versions?: boolean;
}

export async function where(secret: string, options: WhereOptions): Promise<void> {
  const { output, gone, wait, strict, dismiss } = options;
  const [vault, object, ...rest] = secret.split("/");
  if (!vault || !object || rest.length > 0) {
    const problem = "The secret must be given as VAULT/SECRET, such as team-kv/db-password.";
    throw new FleetsyncError("InvalidInput", { problem });
  }
  if (gone !== undefined) return checkGone({ vault, object }, { ...options, gone });
  if (wait ?? strict ?? dismiss)
    throw new FleetsyncError("InvalidInput", { problem: "--wait, --strict and --dismiss need --gone VERSION." });
  if (options.versions) return listVersions({ vault, object }, output);
  const found = await new Service().list<InventoryTarget>(
    `/inventory?${new URLSearchParams({ vault, object }).toString()}`,
  );
  if (output !== "table") printData(found, output);
  else if (found.length > 0) say(targetTable(found, object));
  if (found.length > 0) return;
  throw new FleetsyncError("NotDelivered", { problem: `Nothing that you may read delivers ${vault}/${object}.` });
}
