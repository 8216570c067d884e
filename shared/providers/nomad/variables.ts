import type { NomadCall, NomadCaller } from "./calls.ts";

export interface VariableStub {
  Namespace: string;
  Path: string;
  CreateIndex: number;
  ModifyIndex: number;
  /** In nanoseconds, which a number holds only roughly. */
  CreateTime: number;
}

export interface Variable extends VariableStub {
  Items: Record<string, string>;
}

/**
 * The Variables of one namespace. Errors never quote Nomad's reply, which may hold values. A write whose `cas`
 * (check-and-set index) is stale throws a 409.
 */
export class Variables {
  readonly client: NomadCaller;
  readonly namespace: string;

  constructor(client: NomadCaller, namespace: string) {
    this.client = client;
    this.namespace = namespace;
  }

  list(prefix?: string): Promise<VariableStub[]> {
    const { namespace } = this;
    return this.client.list({
      what: `list the Variables in '${namespace}'`,
      path: "/v1/vars",
      query: { namespace, prefix },
    });
  }

  read(path: string): Promise<Variable | undefined> {
    return this.client.find(this.#call("read", path));
  }

  /** Replaces all the items. A `cas` of 0 only creates. */
  write(path: string, items: Record<string, string>, cas?: number | string): Promise<VariableStub> {
    return this.client.call({ ...this.#call("write", path, cas), method: "PUT", body: { Items: items } });
  }

  async remove(path: string, cas?: number | string): Promise<void> {
    await this.client.call({ ...this.#call("delete", path, cas), method: "DELETE" });
  }

  #call(verb: string, path: string, cas?: number | string): NomadCall {
    const { namespace } = this;
    return {
      what: `${verb} the Variable '${path}' in '${namespace}'`,
      path: `/v1/var/${path.split("/").map(encodeURIComponent).join("/")}`,
      query: { namespace, cas },
    };
  }
}
