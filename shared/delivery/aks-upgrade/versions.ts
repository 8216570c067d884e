/** Below 0 when `version` is older than `target`. A target such as `1.35` is met by any patch of that minor. */
export function compareToTarget(version: string, target: string): number {
  const have = version.split(".").map(Number);
  const differences = target.split(".").map((part, index) => (have[index] ?? 0) - Number(part));
  return differences.find((difference) => difference !== 0) ?? 0;
}

/** An image's name without its final date part, such as `AKSUbuntu-2204gen2containerd`. */
export function imageFamilyOf(image: string): string {
  return image.replace(/-[^-]*$/, "").toLowerCase();
}

export function imageInFamily(images: readonly string[], like: string): string | undefined {
  return images.find((image) => imageFamilyOf(image) === imageFamilyOf(like));
}

/**
 * The oldest image of each family. Regions get new images at different times, so of those on offer this is the only one
 * that every region has had.
 */
export function oldestOfEachFamily(images: readonly string[]): string[] {
  const newestFirst = [...images].sort((a, b) => b.localeCompare(a, "en", { numeric: true }));
  return [...new Map(newestFirst.map((image) => [imageFamilyOf(image), image])).values()].sort();
}
