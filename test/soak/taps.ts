import { gunzipSync } from "node:zlib";
import { EVENTS_TOPIC } from "../../shared/backends/azure/names.ts";
import type { TableFault, TableRequestKind } from "../support/table-proxy.ts";
import type { World } from "../support/world.ts";
import { keepText, type History } from "../promises/history.ts";

/**
 * Keeps every message and every row that is written, also those that are soon gone again. A fault adds a rule to one
 * of the sets for as long as it lasts, and the first rule to answer decides.
 */
export function tapAzure({ bus, tables }: NonNullable<World["azure"]>, history: History) {
  const messageRules = new Set<(queue: string) => number[] | undefined>();
  const tableRules = new Set<(kind: TableRequestKind) => TableFault | undefined>();
  bus.intercept((queue, message) => {
    keepText(history, "messages", JSON.stringify(message));
    if (queue === EVENTS_TOPIC) history.topic.push(message.body);
    return firstAnswer(messageRules, queue);
  });
  tables.intercept((kind, body) => {
    for (const [entity] of body.toString().matchAll(/^\{.*\}/gm)) keepText(history, "commits", decode(entity));
    return firstAnswer(tableRules, kind);
  });
  return { messageRules, tableRules };
}

function firstAnswer<Question, Answer>(rules: Set<(question: Question) => Answer>, question: Question) {
  for (const rule of rules) {
    const answer = rule(question);
    if (answer) return answer;
  }
}

function decode(entity: string) {
  const fields = Object.entries<string>(JSON.parse(entity));
  const isChunk = ([name]: [string, string]) => /^chunk\d+$/.test(name);
  const bytes = Buffer.concat(fields.filter(isChunk).map(([, text]) => Buffer.from(text, "base64")));
  const rest = Object.fromEntries(fields.filter((field) => !isChunk(field)));
  return `${JSON.stringify(rest)} ${rest.encoding === "gzip" ? gunzipSync(bytes) : bytes}`;
}
