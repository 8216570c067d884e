/** The parts of an Azure SDK's error that are safe to show. Its message may quote what was sent. */
export interface Failure {
  /** Absent when no reply came. */
  status: number | undefined;
  code: string;
  retryAfterMs: number | undefined;
}

interface SdkError {
  name?: string;
  code?: unknown;
  statusCode?: number;
  details?: { odataError?: { code?: string } };
  response?: { headers?: { get(name: string): string | undefined } };
}

export function failureOf(error: unknown): Failure {
  // The Service Bus SDK gives the errors of all its tries together.
  if (error instanceof AggregateError && error.errors.length > 0) return failureOf(error.errors.at(-1));
  const { name, code, statusCode, details, response } = (error ?? {}) as SdkError;
  const given = details?.odataError?.code ?? code ?? (name === "AbortError" ? "Timeout" : name);
  const retryAfterSeconds = Number(response?.headers?.get("retry-after"));
  return {
    status: statusCode,
    code: typeof given === "string" && /^\w{1,64}$/.test(given) ? given : "UnknownError",
    retryAfterMs: retryAfterSeconds > 0 ? retryAfterSeconds * 1000 : undefined,
  };
}

export function describeFailure({ status, code }: Failure): string {
  return status === undefined ? code : `HTTP ${status}, ${code}`;
}

/** The service refused our identity, or Entra gave us none. */
export function isDenied({ status, code }: Failure): boolean {
  return status === 401 || status === 403 || /Unauthorized|Authentication|Credential/.test(code);
}
