export interface SandboxOptions {
  once?: boolean;
}

export async function sandbox(_options: SandboxOptions): Promise<void> {}
