import { z } from "zod";
import { dnsLabel, dnsSubdomain } from "../../framework/fields.ts";

export const userServiceAccount = z
  .strictObject({ namespace: dnsLabel(), name: dnsSubdomain })
  .optional()
  .describe("The ServiceAccount for which short-lived kubeconfigs are minted. Default: none are.");

export type UserServiceAccount = z.output<typeof userServiceAccount>;
