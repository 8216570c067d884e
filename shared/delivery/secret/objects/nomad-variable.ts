// `SecretObject` as a Nomad Variable. A Variable has no metadata, so its owner is recorded in a claim: see
// variable-claims.ts.

import type { NomadHost } from "../../../clusters/host/host.ts";
import { targetChanged, type Fence } from "../../../clusters/ownership/fence.ts";
import { groupBy } from "../../../common/collections.ts";
import { FleetsyncError } from "../../../common/errors.ts";
import { isNomadReply } from "../../../providers/nomad/errors.ts";
import { Variables, type VariableStub } from "../../../providers/nomad/variables.ts";
import type { Contents, OwnedFields, Observed, SecretNamespace, SecretObject } from "./secret-object.ts";
import { itemsOf } from "./variable-items.ts";
import { claimedKeys, claimFolder, VariableClaims, parseClaimPath, type VariableClaim } from "./variable-claims.ts";

/**
 * A write replaces all of a Variable's items. `itemNames` are those that it had, so a write can tell without a read
 * whether there are items of others to carry over.
 */
interface VariableFence extends Fence {
  itemNames?: string[];
}

type Written = Pick<Contents, "owner" | "data">;

export function nomadVariables(host: NomadHost, namespace: string): SecretNamespace {
  const variableAt = (path: string): SecretObject => new NomadVariable(host, namespace, path);
  return {
    target: variableAt,
    async list() {
      const stubs = await host.client.variables(namespace).list();
      const claims = groupBy(
        stubs.flatMap(({ Path }) => parseClaimPath(Path) ?? []),
        (claim) => claim.folder,
      );
      const listed: Awaited<ReturnType<SecretNamespace["list"]>> = new Map();
      for (const stub of stubs.filter(({ Path }) => !parseClaimPath(Path))) {
        const [first, ...more] = new Set(claims.get(claimFolder(stub.Path))?.map((claim) => claim.ownerUid));
        const ownerUid = more.length > 0 ? (await variableAt(stub.Path).read())?.owner?.uid : first;
        listed.set(stub.Path, { fence: fenceOf(stub), ownerUid });
      }
      return listed;
    },
    federation() {
      throw new FleetsyncError("IdentityNotSupported", {
        problem: `The Nomad cluster '${host.name}' has no ServiceAccount whose token could be exchanged for the class's clientId.`,
        remedy: "Use a class with fleetsync's own client id, and list the vault in the cluster's allowedVaults.",
      });
    },
  };
}

export class NomadVariable implements SecretObject {
  readonly holdsMarks = false;
  readonly description: string;
  readonly #variables: Variables;
  readonly #claims: VariableClaims;
  readonly #path: string;
  /**
   * What `read` found. It is unset when a rotation writes on the stored fence without reading, and the claim is then
   * left as it is.
   */
  #seen: { claims: VariableClaim[]; match?: VariableClaim } | undefined;

  constructor(host: NomadHost, namespace: string, path: string) {
    this.description = `Variable '${path}' in the namespace '${namespace}' of the cluster '${host.name}'`;
    this.#variables = host.client.variables(namespace);
    this.#claims = new VariableClaims(this.#variables, path, host);
    this.#path = path;
  }

  async read(): Promise<Observed | undefined> {
    // The Variable is read first. Its claim was written before it, so the claims read afterwards include that one.
    const variable = await this.#variables.read(this.#path);
    const claims = await this.#claims.all();
    const match = variable && (await this.#claims.matching(claims, variable));
    this.#seen = { claims, match };
    if (!variable) return undefined;
    return {
      fence: fenceOf(variable, variable.Items),
      owner: match && { id: match.Items.owner, uid: match.Items.ownerUid },
      keys: claimedKeys(match),
      data: new Map(Object.entries(variable.Items).map(([key, text]) => [key, Buffer.from(text)])),
      checkWritable: ({ data }) => void itemsOf(this.description, data),
    };
  }

  async create({ owner, data }: Written): Promise<Fence> {
    const items = itemsOf(this.description, data);
    await this.#variables.client.requireNamespace(this.#variables.namespace);
    const claimPath = await this.#claims.claimBeforeCreate(owner, items);
    const created = await this.#write(items, 0, claimPath);
    await this.#claims.bind(owner, created.CreateIndex, Object.keys(items), { Path: claimPath });
    await this.#claims.prune(this.#seen?.claims ?? [], created, claimPath);
    return fenceOf(created, items);
  }

  async update({ owner, data }: Written, known: OwnedFields): Promise<Fence> {
    const keys = [...data.keys()];
    // New keys must be listed in the claim, which has not been read. This error makes the pass read and try again.
    if (!this.#seen && !sameKeys(keys, known.keys)) throw targetChanged(this.description);
    const items = itemsOf(this.description, data, await this.#itemsOfOthers(data, known));
    const { claims = [], match } = this.#seen ?? {};
    const ours = match?.Items.ownerUid === owner.uid ? match : undefined;
    const mustClaim = this.#seen && !(ours?.Items.createIndex && sameKeys(keys, claimedKeys(ours)));
    const oldAndNew = [...new Set([...known.keys, ...keys])];
    // The claim is bound before the write. An unbound one matches by a hash of the items, which the write changes.
    const claim = mustClaim
      ? await this.#claims.bind(owner, known.fence.uid, oldAndNew, ours).catch((error) => this.#failed(error))
      : undefined;
    const written = await this.#write(items, known.fence.version, ours ? undefined : claim?.Path);
    if (claim && oldAndNew.length > keys.length) {
      await this.#claims.bind(owner, known.fence.uid, keys, claim).catch((error: unknown) => {
        // A 409 means that a newer pass has listed its own keys in the claim.
        if (!isNomadReply(error, 409)) throw error;
      });
    }
    if (claim) await this.#claims.prune(claims, written, claim.Path);
    return fenceOf(written, items);
  }

  async remove(fence: Fence): Promise<void> {
    try {
      await this.#variables.remove(this.#path, fence.version);
    } catch (error) {
      this.#failed(error);
    }
    await this.release();
  }

  async release(): Promise<void> {
    const { claims = [], match } = this.#seen ?? {};
    const obsolete = claims.filter((claim) => claim === match || claim.Items.createIndex);
    await this.#claims.drop(obsolete.map(({ Path }) => Path));
  }

  /**
   * Drops this owner's claims, as the Variable is gone or someone else's. An unbound claim stays: its create may yet
   * arrive, and the tombstone needs it to recognise the result.
   */
  async abandon(ownerUid: string): Promise<void> {
    const obsolete = this.#seen?.claims.filter(({ Items }) => Items.ownerUid === ownerUid && Items.createIndex) ?? [];
    await this.#claims.drop(obsolete.map(({ Path }) => Path));
  }

  async #itemsOfOthers(data: Written["data"], { fence, keys }: OwnedFields): Promise<[string, string][]> {
    const isOurs = (key: string): boolean => data.has(key) || keys.includes(key);
    if ((fence as VariableFence).itemNames?.every(isOurs)) return [];
    const variable = await this.#variables.read(this.#path);
    if (!variable || String(variable.ModifyIndex) !== fence.version) throw targetChanged(this.description);
    return Object.entries(variable.Items).filter(([key]) => !isOurs(key));
  }

  /** When Nomad refuses, the write surely did not happen, so the claim that was made for it goes. */
  async #write(items: Record<string, string>, cas: number | string, claimPath?: string): Promise<VariableStub> {
    try {
      return await this.#variables.write(this.#path, items, cas);
    } catch (error) {
      if (claimPath && isNomadReply(error, 400, 403, 409)) await this.#claims.drop([claimPath]);
      this.#failed(error);
    }
  }

  #failed(error: unknown): never {
    throw isNomadReply(error, 409) ? targetChanged(this.description) : error;
  }
}

function sameKeys(some: readonly string[], others: readonly string[]): boolean {
  return some.length === others.length && some.every((key) => others.includes(key));
}

function fenceOf({ CreateIndex, ModifyIndex }: VariableStub, items?: Record<string, string>): VariableFence {
  return { uid: String(CreateIndex), version: String(ModifyIndex), itemNames: items && Object.keys(items) };
}
