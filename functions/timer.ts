import { app } from "@azure/functions";
import { sweepSecondsOrDefault } from "../shared/settings.ts";
import { safeToThrow, service } from "./service.ts";
import { tickPeriodSeconds } from "./tick-period.ts";

const seconds = tickPeriodSeconds(sweepSecondsOrDefault(process.env));

app.timer("tick", {
  schedule: `*/${seconds} * * * * *`,
  useMonitor: false,
  // Half a tick of slack, or a timer that is a moment early would put the sweep off by a whole one.
  handler: () =>
    service()
      .then(async ({ engine }) => void (await engine.tick(seconds * 500)))
      .catch((error: unknown) => Promise.reject(safeToThrow(error))),
});
