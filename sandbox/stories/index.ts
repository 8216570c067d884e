import { rollout } from "./rollout.ts";
import { rotation } from "./rotation.ts";
import type { Story } from "./story.ts";

/** Told in this order, in one environment. A story may use what an earlier one has made. */
export const stories: Story[] = [rotation, rollout];
