export interface PlantedFault {
  file: string;
  find: string;
  replace: string;
}
export const PLANTED_FAULTS: Record<string, PlantedFault> = {};
export function plant({ file, find, replace }: PlantedFault, source: string): string {
  return source;
}
