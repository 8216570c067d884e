import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { afterAll, beforeAll } from "vitest";
import { parseAllDocuments } from "yaml";
import { createScratchDirectory, type ScratchDirectory } from "../../sandbox/system/cleanup.ts";
import { editedText, editedValue, yamlSyntax } from "./inputs.ts";

/** Gives the calling file's tests a function that saves an input and returns its path, which is the same each time. */
export function useInputFile() {
  let directory: ScratchDirectory;
  beforeAll(async () => void (directory = await createScratchDirectory("fleetsync-fuzz")));
  afterAll(() => directory.remove());
  return (content: string | Buffer) => {
    const file = join(directory.path, "input.yaml");
    writeFileSync(file, content);
    return file;
  };
}

export const documentsIn = (text: string) => parseAllDocuments(text).map((document) => document.toJS());

/** One of these YAML files, damaged as text or as data. */
export function damagedFiles(texts: string[]) {
  const data = editedValue(fc.constantFrom(...texts.map(documentsIn)));
  return fc.oneof(
    editedText(fc.constantFrom(...texts), yamlSyntax),
    data.map((documents) => JSON.stringify(documents)),
    data.map((documents) => documents.map((each: unknown) => `---\n${JSON.stringify(each, null, 2)}\n`).join("")),
  );
}
