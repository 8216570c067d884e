import { mkdir, readdir, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { runProcess } from "../system/processes.ts";

/**
 * Takes one program out of the first of these packages that the system's archive has. Nothing is installed, since that
 * would need root and start the package's server. apt checks the archive's signature, on lists of our own.
 */
export async function unpackFromDebian(name: string, packages: readonly string[], directory: string): Promise<string> {
  const cwd = join(directory, "apt");
  await mkdir(join(cwd, "lists", "partial"), { recursive: true });
  const options = ["-qq", "-o", `Dir::State::Lists=${join(cwd, "lists")}`, "-o", `Dir::Cache=${cwd}`];
  const run = (command: string, ...args: string[]): Promise<void> =>
    runProcess({ name: `Getting ${name} with ${command}`, command, args, cwd });

  await run("apt-get", ...options, "update");
  for (const candidate of packages) {
    try {
      await run("apt-get", ...options, "download", candidate);
      break;
    } catch (error) {
      if (candidate === packages.at(-1)) throw error;
    }
  }
  const archives = (await readdir(cwd)).filter((file) => file.endsWith(".deb"));
  await run("dpkg-deb", "--extract", ...archives, "files");
  const program = join(directory, name);
  await rename(join(cwd, "files", "usr", "bin", name), program);
  await rm(cwd, { recursive: true });
  return program;
}
