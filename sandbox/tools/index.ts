import { accessSync, constants, statSync } from "node:fs";
import { mkdir, realpath, rm, symlink } from "node:fs/promises";
import { homedir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { FleetsyncError } from "../../shared/common/errors.ts";
import { createScratchDirectory } from "../system/cleanup.ts";
import { catalog, type Platform, type Tool, type ToolName } from "./catalog.ts";
import { CONDA_INSTALLERS, installFromConda } from "./conda.ts";
import { unpackFromDebian } from "./debian.ts";
import { installFromRelease } from "./release.ts";

export type { ToolName } from "./catalog.ts";

export interface ToolOptions {
  /** Receives whole lines, and only while something is being installed. */
  onProgress?: (message: string) => void;
  /** Where PATH and the cache's place are read from. Default: the process's environment. */
  env?: NodeJS.ProcessEnv;
  platform?: Platform;
}

/** One way to get a tool. `install` fills a directory and returns the program in it. */
interface Source {
  label: string;
  install(directory: string, onBytes: (received: number) => void): Promise<string>;
}

const thisPlatform: Platform = { os: process.platform, arch: process.arch === "x64" ? "amd64" : process.arch };
const PROGRESS_EVERY_MS = 5000;

function cacheDirectory(env: NodeJS.ProcessEnv = process.env): string {
  return resolve(env.FLEETSYNC_CACHE_DIR || join(env.XDG_CACHE_HOME || join(homedir(), ".cache"), "fleetsync"));
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

function findOnPath(name: string, env: NodeJS.ProcessEnv): string | undefined {
  const folders = (env.PATH ?? "").split(delimiter).filter(Boolean);
  return folders.map((folder) => resolve(folder, name)).find(isProgram);
}

function sourcesOf(tool: Tool, platform: Platform, env: NodeJS.ProcessEnv): Source[] {
  if (!["linux", "darwin"].includes(platform.os) || !["amd64", "arm64"].includes(platform.arch)) return [];
  const sources: Source[] = [];
  const installer = CONDA_INSTALLERS.map((name) => findOnPath(name, env)).find(Boolean);
  const { name, conda, debian } = tool;
  if (conda && installer) {
    sources.push({ label: "conda-forge", install: (into) => installFromConda({ name, conda }, installer, into) });
  }
  if (debian && findOnPath("apt-get", env)) {
    sources.push({ label: "the system's packages", install: (into) => unpackFromDebian(name, debian, into) });
  }
  const release = tool.release?.(platform);
  if (release) {
    sources.push({ label: release.url, install: (into, onBytes) => installFromRelease(release, into, onBytes) });
  }
  return sources;
}

/** Returns false if another install got there first. */
async function publish(program: string, link: string): Promise<boolean> {
  if (!isProgram(program))
    throw new FleetsyncError("ToolUnavailable", { problem: `It left no program at ${program}.` });
  try {
    await symlink(program, link);
    return true;
  } catch (error) {
    if (isProgram(link)) return false;
    throw error;
  }
}

/**
 * Each attempt works in a directory of its own (a conda prefix cannot be moved) and ends by making `link`, which is
 * atomic. So a half-finished install is never seen, and two at once need no lock.
 */
async function installFrom(source: Source, tool: Tool, link: string, report: (line: string) => void): Promise<void> {
  report(`Installing ${tool.name} from ${source.label}`);
  const directory = await createScratchDirectory(`${tool.name}-files`, join(link, ".."));
  const startedAtMs = Date.now();
  const elapsed = (): string => `${Math.round((Date.now() - startedAtMs) / 1000)} s`;
  let received = "";
  const ticker = setInterval(
    () => report(`Still installing ${tool.name} (${elapsed()}${received})`),
    PROGRESS_EVERY_MS,
  );
  let published = false;
  try {
    const program = await source.install(directory.path, (bytes) => (received = `, ${Math.round(bytes / 1e6)} MB`));
    published = await publish(program, link);
    report(`Installed ${tool.name} in ${elapsed()}`);
  } finally {
    clearInterval(ticker);
    if (published) directory.keep();
    else await directory.remove();
  }
}

function toolUnavailable(tool: Tool, { os, arch }: Platform, failures: string[]): FleetsyncError {
  const why = failures.length
    ? `could not be installed.\n${failures.join("\n")}\n`
    : `has no download for ${os}/${arch}.`;
  const conda = `install one of ${CONDA_INSTALLERS.join(", ")} so that it can come from conda-forge`;
  return new FleetsyncError("ToolUnavailable", {
    problem: `${tool.name} is not on PATH and ${why}`,
    remedy: os === "win32" ? "On Windows, run this inside WSL." : `Put it on PATH${tool.conda ? `, or ${conda}` : ""}.`,
  });
}

/** The path of one declared tool: from PATH, else the cache, else conda-forge or Debian, else its maker's release. */
export async function ensureTool(tool: Tool, options: ToolOptions = {}): Promise<string> {
  const { onProgress = () => undefined, env = process.env, platform = thisPlatform } = options;
  const onPath = findOnPath(tool.name, env);
  if (onPath) return onPath;

  const folder = join(cacheDirectory(env), "tools", `${platform.os}-${platform.arch}`);
  const link = join(folder, `${tool.name}-${tool.conda?.version ?? "system"}`);
  if (isProgram(link)) return realpath(link);

  const failures: string[] = [];
  for (const source of sourcesOf(tool, platform, env)) {
    try {
      await mkdir(folder, { recursive: true });
      // A cache cleaner may have taken the files and left the link.
      if (!isProgram(link)) await rm(link, { force: true });
      await installFrom(source, tool, link, onProgress);
      return await realpath(link);
    } catch (error) {
      failures.push(`From ${source.label}: ${error instanceof Error ? error.message : String(error)}`);
    }
  }
  throw toolUnavailable(tool, platform, failures);
}

/** The paths of the named programs, installing in turn those that are missing. */
export async function ensureTools<Name extends ToolName>(
  names: readonly Name[],
  options: ToolOptions = {},
): Promise<Record<Name, string>> {
  const paths: Partial<Record<ToolName, string>> = {};
  const wanted = new Set<ToolName>(names);
  for (const tool of catalog) if (wanted.has(tool.name)) paths[tool.name] = await ensureTool(tool, options);
  return paths as Record<Name, string>;
}
