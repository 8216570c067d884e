import { randomUUID } from "node:crypto";
import Module, { createRequire } from "node:module";
import { setImmediate as nextMacrotask } from "node:timers/promises";
import { ServiceBusClient } from "@azure/service-bus";

export type FunctionsHost = ReturnType<typeof loadFunctions>;

interface Registered {
  metadata: { name: string; bindings: Record<string, any> };
  callback: unknown;
  binding: string;
  trigger: any;
}

/**
 * Loads the built Functions entry into this process, as the Node worker does, and invokes its functions through the
 * library's own model. It stands in for the host's routing and settling, and keeps no schedule.
 */
export function loadFunctions(entry: string) {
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
  const ofType = (type: string) => functions.filter(({ trigger }) => trigger.type === type);

  async function invoke({ metadata, callback, binding }: Registered, data: object, triggerMetadata = {}) {
    const request = { inputData: [{ name: binding, data }], triggerMetadata };
    const invocation = model.getInvocationModel({ invocationId: randomUUID(), metadata, request, log() {} });
    const { context, inputs } = await invocation.getArguments();
    return invocation.getResponse(context, await invocation.invokeFunction(context, inputs, callback));
  }

  async function send(request: Request) {
    const { url, method } = request;
    const root = new URL(url).pathname.split("/").find(Boolean);
    const route = ofType("httpTrigger").find(({ trigger }) => trigger.route === `${root}/{*path}`);
    if (!route?.trigger.methods.includes(method)) return new Response(null, { status: 404 });
    const body = { bytes: Buffer.from(await request.arrayBuffer()) };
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

  /** Feeds each Service Bus trigger from its queue, until the result is called. */
  function listen(connectionString: string) {
    const client = new ServiceBusClient(connectionString);
    for (const { trigger } of ofType("serviceBusTrigger")) {
      const receiver = client.createReceiver(trigger.queueName, { skipParsingBodyAsJson: true });
      const processMessage = async (message: any) => {
        const handled = deliver(trigger.queueName, Buffer.from(message.body), message.deliveryCount + 1);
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
    triggers: Object.fromEntries(functions.map(({ metadata, trigger }) => [metadata.name, trigger])),
    send,
    deliver,
    listen,
    eventGrid: (event: unknown) => invoke(ofType("eventGridTrigger")[0], { json: JSON.stringify(event) }),
    tick: () => invoke(ofType("timerTrigger")[0], { json: JSON.stringify({ IsPastDue: false }) }),
  };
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
