import { z } from "zod";
import { methodNotAllowed, requireRight } from "../engine/index.ts";
import { json, noRoute, type Exchange } from "./exchange.ts";

/** What a running service can find out about itself. The checks know the types and the backends, so they come from outside. */
export interface Doctor {
  examine(): Promise<unknown[]>;
  /** Sends work by each route. Resolves to the checks of those routes by which it could not even be sent. */
  sendProbe(id: string): Promise<unknown[]>;
  /** A check for each route, as it would stand if nothing more arrived. */
  followProbe(id: string): Promise<unknown[]>;
}

/** `/doctor/...`. Only for Owners, since the checks name every cluster and vault. */
export async function routeDoctor({ engine, request, url, caller }: Exchange, doctor: Doctor): Promise<Response> {
  requireRight(caller, "own", "/");
  const [, word, id, ...rest] = url.pathname.toLowerCase().split("/").filter(Boolean);
  const only = (method: string): void => {
    if (request.method !== method) throw methodNotAllowed(request.method);
  };
  if (word === "checks" && id === undefined) {
    only("GET");
    return json(200, { checks: await doctor.examine() });
  }
  if (word !== "probes" || rest.length > 0) throw noRoute();
  if (id === undefined) {
    only("POST");
    const newId = engine.runtime.randomUuid();
    return json(200, { url: `${url.origin}/doctor/probes/${newId}`, checks: await doctor.sendProbe(newId) });
  }
  if (!z.uuid().safeParse(id).success) throw noRoute();
  only("GET");
  return json(200, { checks: await doctor.followProbe(id) });
}
