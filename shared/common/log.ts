import { FleetsyncError } from "./errors.ts";
import { plain } from "./text.ts";

export type LogLevel = "info" | "warn" | "error";
export type LogFields = Record<string, unknown>;
export type Logger = Record<LogLevel, (message: string, fields?: LogFields) => void>;

/** One JSON object a line. Pass an error as the field `error`, and only its safe parts are written. */
export function jsonLogger(clock: { nowMs(): number }, write: (line: string, level: LogLevel) => void): Logger {
  const at =
    (level: LogLevel) =>
    (message: string, fields: LogFields = {}): void => {
      const error = fields.error instanceof Error ? describe(fields.error) : fields.error;
      const line = JSON.stringify({ time: new Date(clock.nowMs()).toISOString(), level, message, ...fields, error });
      // JSON escapes only the controls below U+0020.
      write(plain(line), level);
    };
  return { info: at("info"), warn: at("warn"), error: at("error") };
}

/** A foreign error's message may quote a secret value, so only its kind and its place in the code are logged. */
function describe(error: Error): LogFields {
  if (error instanceof FleetsyncError) {
    const unexpected = error.status === 500 && error.cause instanceof Error ? describe(error.cause) : undefined;
    return { ...error.toBody(), cause: unexpected };
  }
  const stack = error.stack ?? "";
  const messageAt = stack.indexOf(error.message);
  const frames = messageAt < 0 ? [] : stack.slice(messageAt + error.message.length).match(/(?<=^ {4})at .*/gm);
  return { name: error.name, code: (error as NodeJS.ErrnoException).code, stack: frames?.slice(0, 8) };
}
