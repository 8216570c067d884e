import { asFleetsyncError, type ErrorBody } from "../common/errors.ts";
import { excerpt } from "../common/text.ts";

const MESSAGE_LENGTH = 2000;
const TARGET_LENGTH = 300;

/**
 * Why a message is refused, cut to a size that any event can carry. A fault of the service's own is no verdict on the
 * message, and nor is one that may pass, so it is thrown again while the message can still come back.
 */
export function refusalOf(thrown: unknown, { lastDelivery = false }: { lastDelivery?: boolean } = {}): ErrorBody {
  const error = asFleetsyncError(thrown);
  if (!lastDelivery && (error.transient || error.status >= 500)) throw error;
  const { code, message, target } = error;
  return { code, message: excerpt(message, MESSAGE_LENGTH), target: target && excerpt(target, TARGET_LENGTH) };
}
