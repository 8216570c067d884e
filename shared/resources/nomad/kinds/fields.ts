// Schemas for fields that several kinds of Nomad object have.

import { z } from "zod";

export const word = z.string().min(1).max(1000);
export const words = z.array(word).max(500).optional();
export const description = z.string().max(256).optional();
export const flag = z.boolean().optional();
export const pem = z.string().max(20_000);
export const sourceText = z.string().min(1).max(100_000);

export const textMap = z
  .record(word, z.string().max(20_000))
  .refine((map) => Object.keys(map).length <= 500, "must have at most 500 entries");

/** For objects whose names Nomad leaves free. */
export const freeName = z
  .string()
  .regex(/^[^/\p{Cc}]{1,256}$/u, "must have 1 to 256 characters, with no / and no control character")
  .refine((name) => !/^\.\.?$/.test(name), "must not be . or ..");

export const constraint = z.strictObject({ lTarget: word.optional(), rTarget: word.optional(), operand: word });
