/** The dashboard's files by name. The build replaces this module with one that holds them, so no host reads a disk. */
export const ASSETS: Readonly<Record<string, string>> = {};
