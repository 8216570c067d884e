import { rotation } from "./rotation.ts";
import type { Story } from "./story.ts";

/** Told in this order, in one environment. */
export const stories: Story[] = [rotation];
