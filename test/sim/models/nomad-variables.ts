import { compareText } from "./json.ts";
import type { NomadState, Variable } from "./nomad-state.ts";
import { Refusal, textReply } from "./wire.ts";

const PATH = /^[a-zA-Z0-9_~/-]{1,128}$/;
const MAX_BYTES = 65_536;

export class NomadVariables {
  readonly #variables = new Map<string, Variable>();

  constructor(private readonly state: NomadState) {}

  find(namespace: string, path: string): Variable | undefined {
    return this.#variables.get(`${namespace}/${path}`);
  }

  list(namespace: string, prefix = ""): Variable[] {
    return [...this.#variables.values()]
      .filter(({ Namespace, Path }) => (namespace === "*" || Namespace === namespace) && Path.startsWith(prefix))
      .sort((a, b) => compareText(a.Namespace, b.Namespace) || compareText(a.Path, b.Path));
  }

  /** As in Nomad, the namespace need not exist, and equal items still move the index. */
  put(namespace: string, path: string, items: Record<string, string>, cas?: number): Variable {
    const problem = problemWith(path, items);
    if (problem) throw new Refusal(textReply(400, problem));
    const old = this.#checked(namespace, path, cas);
    const [index, timeNs] = [this.state.nextIndex(), this.state.world.nowMs() * 1e6];
    const variable = {
      ...{ Namespace: namespace, Path: path, Items: items },
      ...{ CreateIndex: old?.CreateIndex ?? index, CreateTime: old?.CreateTime ?? timeNs },
      ...{ ModifyIndex: index, ModifyTime: timeNs },
    };
    this.#variables.set(`${namespace}/${path}`, variable);
    this.state.changed({ kind: "Variable", namespace, name: path, object: variable });
    return variable;
  }

  delete(namespace: string, path: string, cas?: number): void {
    if (!this.#checked(namespace, path, cas)) return;
    this.#variables.delete(`${namespace}/${path}`);
    this.state.nextIndex();
    this.state.changed({ kind: "Variable", namespace, name: path, object: undefined });
  }

  /** An absent Variable's index is 0. A conflict's body is the present Variable, with its secret items. */
  #checked(namespace: string, path: string, cas: number | undefined): Variable | undefined {
    const old = this.find(namespace, path);
    if (cas === undefined || cas === (old?.ModifyIndex ?? 0)) return old;
    const absent = { Namespace: namespace, Path: path, CreateIndex: 0, ModifyIndex: 0, Items: null };
    throw new Refusal(textReply(409, JSON.stringify(old ?? absent)));
  }
}

function problemWith(path: string, items: Record<string, string>): string | undefined {
  const entries = Object.entries(items);
  if (entries.length === 0) return "variable missing required Items object";
  if (!PATH.test(path)) return `invalid path "${path}"`;
  const bytes = entries.reduce((sum, [key, value]) => sum + Buffer.byteLength(key) + Buffer.byteLength(value), 0);
  return bytes > MAX_BYTES ? "variables are limited to 64KiB in total size" : undefined;
}
