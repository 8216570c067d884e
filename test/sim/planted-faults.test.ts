import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { plant, PLANTED_FAULTS } from "./planted-faults.ts";

test.each(Object.entries(PLANTED_FAULTS))("the fault %s can still be planted in the product", (_, fault) => {
  const source = readFileSync(fault.file, "utf8");
  expect(plant(fault, source)).not.toBe(source);
});

test("an edit whose place is missing, or is not the only one, is refused", () => {
  const fault = { file: "a.ts", find: "b", replace: "" };
  for (const source of ["a", "bab"]) expect(() => plant(fault, source)).toThrow("a.ts must have this exactly once: b");
});
