/**
 * The newest api-version of each served type. Loading the types costs a second, and most test files need nothing else
 * of them, so a worker takes what the run's setup has shared.
 */
export async function newestApiVersions(): Promise<Record<string, string | undefined>> {
  if (process.env.TESTBED_API_VERSIONS) return JSON.parse(process.env.TESTBED_API_VERSIONS);
  const { resourceTypes } = await import("../../shared/resources/index.ts");
  return Object.fromEntries(resourceTypes.map(({ type, api }) => [type, Object.keys(api.versions).at(-1)]));
}

export async function shareApiVersions(): Promise<void> {
  process.env.TESTBED_API_VERSIONS = JSON.stringify(await newestApiVersions());
}
