import "./event-grid.ts";
import "./http.ts";
import "./queues.ts";
import "./timer.ts";
