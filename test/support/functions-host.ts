import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import Module, { createRequire } from "node:module";
import { setImmediate as nextMacrotask } from "node:timers/promises";
import { ServiceBusClient } from "@azure/service-bus";
import { getRequestListener } from "@hono/node-server";
import { listenOnLoopback } from "../../sandbox/stand-ins/server.ts";

export type FunctionsHost = ReturnType<typeof loadFunctions>;

const DEFAULT_BODY_LIMIT = 100 * 1024 * 1024;

interface Registered {
  metadata: { name: string; bindings: Record<string, any> };
  callback: unknown;
  binding: string;
  trigger: any;
}

/**
 * Loads the built Functions entry into this process, as the Node worker does, and invokes its functions through the
 * library's own model. It stands in for the host's routing, its handling of bodies and its settling, and keeps no schedule.
 *
 * On Flex Consumption the HTTP functions share instances, and every other function has its own. So each gets a copy of the entry.
 */
export function loadFunctions(entry: string) {
  const first = loadInstance(entry);
  const instances = new Map([["http", first]]);
  const ofType = (type: string) => first.functions.filter(({ trigger }) => trigger.type === type);
  const reserved = ofType("httpTrigger").find(({ trigger }) => /^(admin|runtime|\{)/i.test(trigger.route));
  if (reserved) throw new Error(`The route '${reserved.trigger.route}' conflicts with the host's own.`);

  async function invoke({ metadata: { name }, trigger }: Registered, data: object, triggerMetadata = {}) {
    const group = trigger.type === "httpTrigger" ? "http" : name;
    if (!instances.has(group)) instances.set(group, loadInstance(entry));
    const { model, functions } = instances.get(group)!;
    const { metadata, callback, binding } = functions.find((each) => each.metadata.name === name)!;
    const request = { inputData: [{ name: binding, data }], triggerMetadata };
    const invocation = model.getInvocationModel({ invocationId: randomUUID(), metadata, request, log() {} });
    const { context, inputs } = await invocation.getArguments();
    return invocation.getResponse(context, await invocation.invokeFunction(context, inputs, callback));
  }

  async function send(request: Request) {
    const { url, method } = request;
    // A path that begins with two slashes has an empty first segment, which no route matches.
    const root = new URL(url).pathname.split("/")[1].toLowerCase();
    const route = ofType("httpTrigger").find(({ trigger }) => trigger.route === `${root}/{*path}`);
    if (!route?.trigger.methods.includes(method)) return new Response(null, { status: 404 });
    const bytes = Buffer.from(await request.arrayBuffer());
    if (bytes.length > Number(process.env.FUNCTIONS_REQUEST_BODY_SIZE_LIMIT ?? DEFAULT_BODY_LIMIT)) {
      return new Response(null, { status: 413 });
    }
    // The host passes a body on only if Content-Length is above zero, and a chunked request has none.
    const body = request.headers.has("transfer-encoding") || bytes.length === 0 ? undefined : { bytes };
    const { returnValue } = await invoke(route, {
      http: { url, method, body, headers: Object.fromEntries(request.headers) },
    });
    const { statusCode, headers, body: reply } = returnValue.http;
    return new Response(reply?.bytes?.length ? reply.bytes : null, { status: Number(statusCode), headers });
  }

  /** Rejects when the function throws, which is when the host abandons the message. */
  function deliver(queueName: string, bytes: Buffer, deliveryCount = 1) {
    const registered = ofType("serviceBusTrigger").find(({ trigger }) => trigger.queueName === queueName)!;
    const data = registered.trigger.dataType === "binary" ? { bytes } : { string: bytes.toString() };
    return invoke(registered, data, { DeliveryCount: { json: String(deliveryCount) } });
  }

  /** Feeds each Service Bus trigger from its queue, but for those that are `stalled`, until the result is called. */
  function listen(connectionString: string, stalled: string[] = []) {
    const client = new ServiceBusClient(connectionString);
    for (const { trigger } of ofType("serviceBusTrigger")) {
      if (stalled.includes(trigger.queueName)) continue;
      const receiver = client.createReceiver(trigger.queueName, { skipParsingBodyAsJson: true });
      const processMessage = async (message: any) => {
        // The host's binding takes only a data section, and fails before the function is called.
        const handled =
          message._rawAmqpMessage.bodyType === "data"
            ? deliver(trigger.queueName, Buffer.from(message.body), message.deliveryCount + 1)
            : Promise.reject(new Error("The body is no data section."));
        const settle = await handled.then(
          () => receiver.completeMessage,
          () => receiver.abandonMessage,
        );
        // The SDK merges the outcomes of messages that are settled in one tick.
        await nextMacrotask();
        await settle.call(receiver, message);
      };
      receiver.subscribe(
        { processMessage, processError: async () => {} },
        { autoCompleteMessages: false, maxConcurrentCalls: 16 },
      );
    }
    return () => client.close();
  }

  return {
    triggers: Object.fromEntries(first.functions.map(({ metadata, trigger }) => [metadata.name, trigger])),
    send,
    deliver,
    listen,
    /** Gives the HTTP functions an address, for other programs. */
    serve: () => listenOnLoopback(createServer(getRequestListener(send, { overrideGlobalObjects: false })), "http"),
    eventGrid: (event: unknown) => invoke(ofType("eventGridTrigger")[0], { json: JSON.stringify(event) }),
    tick: () => invoke(ofType("timerTrigger")[0], { json: JSON.stringify({ IsPastDue: false }) }),
  };
}

function loadInstance(entry: string) {
  const functions: Registered[] = [];
  let model: any;
  requireWithCore(entry, {
    setProgrammingModel: (given: unknown) => (model = given),
    registerFunction(metadata: Registered["metadata"], callback: unknown) {
      const [binding, trigger] = Object.entries(metadata.bindings).find(([, { type }]) => type.endsWith("Trigger"))!;
      functions.push({ metadata, callback, binding, trigger });
    },
    registerHook: () => undefined,
    log: () => undefined,
    Disposable: class {},
  });
  return { functions, model };
}

/** The worker supplies this module, which is not published. Each call loads the entry afresh, like a new instance. */
function requireWithCore(entry: string, core: object) {
  const original = Module.prototype.require;
  Module.prototype.require = function (this: Module, id: string) {
    return id === "@azure/functions-core" ? core : original.call(this, id);
  } as typeof original;
  try {
    const require = createRequire(import.meta.url);
    delete require.cache[require.resolve(entry)];
    require(entry);
  } finally {
    Module.prototype.require = original;
  }
}
