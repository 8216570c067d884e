// A Nomad Variable has no labels, so a second Variable, its claim, says who owns it. A claim is written before the
// create, with a hash of the items, and is bound to the Variable's `CreateIndex` afterwards.

import { createHash } from "node:crypto";
import type { NomadHost } from "../../../clusters/host/host.ts";
import type { Owner } from "../../../clusters/ownership/marks.ts";
import { tryJson } from "../../../common/json.ts";
import type { Variable, Variables, VariableStub } from "../../../providers/nomad/variables.ts";
import { MAX_VARIABLE_BYTES } from "./variable-items.ts";

// Claims are stored in users' clusters, so their paths and items are part of the stored format.
const ROOT = "fleetsync/owners/";
/** A Variable that appears longer than this after a claim did not come from the create that the claim announced. */
const LONGEST_CREATE_NS = 3600e9;
/** Leaves room in a claim for its other items. */
const MAX_LIST_BYTES = MAX_VARIABLE_BYTES - 8192;

export interface VariableClaim extends VariableStub {
  Items: {
    path: string;
    owner: string;
    ownerUid: string;
    /** The Variable's `CreateIndex`, once the claim is bound. */
    createIndex?: string;
    /** The owner's keys as JSON. Each is listed before it is written, since the write may never be recorded. */
    keys?: string;
    /** While the claim is unbound: a keyed hash of the items that the Variable is about to be created with. */
    digest?: string;
    /** The signed mark, which is written before the items that it speaks for. Absent in a claim from before those. */
    mark?: string;
  };
}

/** Whom a claim names, and the mark of their write. */
export interface Claimant {
  owner: Owner;
  mark: string | undefined;
}

/** A claim's path, and the index on which a write to it is conditional. */
export interface ClaimAt {
  Path: string;
  ModifyIndex?: number;
}

/** Where the claims on one path are. A hash, since the path itself may use up the whole length. */
export function claimFolder(path: string): string {
  return `${ROOT}${createHash("sha256").update(path).digest("base64url").slice(0, 22)}/`;
}

/** What a claim's own path tells. Gives nothing for any other Variable. */
export function parseClaimPath(path: string): { folder: string; ownerUid: string } | undefined {
  const [hash, ownerUid] = path.startsWith(ROOT) ? path.slice(ROOT.length).split("/") : [];
  return ownerUid === undefined ? undefined : { folder: `${ROOT}${hash}/`, ownerUid };
}

/** Anyone who may write the Variable may have edited its claim. */
export function claimedKeys(claim: VariableClaim | undefined): string[] {
  const keys = tryJson(claim?.Items.keys ?? "");
  return Array.isArray(keys) ? keys.filter((key) => typeof key === "string") : [];
}

/**
 * The claims on one path. Each attempt to create or adopt has one of its own, so that racing passes cannot overwrite
 * each other's. A claim alone proves nothing: it must match the Variable, which someone else may have made since.
 */
export class VariableClaims {
  readonly #variables: Variables;
  readonly #path: string;
  readonly #host: NomadHost;

  constructor(variables: Variables, path: string, host: NomadHost) {
    this.#variables = variables;
    this.#path = path;
    this.#host = host;
  }

  /** Newest first. */
  async all(): Promise<VariableClaim[]> {
    const stubs = await this.#variables.list(claimFolder(this.#path));
    const read = await Promise.all(stubs.map((stub) => this.#variables.read(stub.Path)));
    const claims = read.filter((found): found is Variable & VariableClaim => found?.Items.path === this.#path);
    return claims.sort((a, b) => b.CreateIndex - a.CreateIndex);
  }

  async matching(claims: readonly VariableClaim[], variable: Variable): Promise<VariableClaim | undefined> {
    const bound = claims.find(({ Items }) => Items.createIndex === String(variable.CreateIndex));
    if (bound) return bound;
    for (const claim of claims) {
      const follows = claim.CreateIndex < variable.CreateIndex && !isTooOldFor(claim, variable);
      const { digest, ownerUid } = claim.Items;
      if (follows && digest === (await this.#digestOf(ownerUid, claimedKeys(claim), variable.Items))) return claim;
    }
    return undefined;
  }

  /** Comes before a create, so that its result is known as ours even if its reply is lost. */
  async claimBeforeCreate(claimant: Claimant, items: Record<string, string>): Promise<ClaimAt> {
    const keys = Object.keys(items);
    const digest = await this.#digestOf(claimant.owner.uid, keys, items);
    return this.#write(claimant, { keys: JSON.stringify(keys), digest });
  }

  /**
   * Binds a claim, or a new one, to the Variable with this `CreateIndex`. It throws a 409 if the claim has changed
   * since it was read.
   */
  bind(claimant: Claimant, createIndex: number | string, keys: readonly string[], claim?: ClaimAt): Promise<ClaimAt> {
    const list = JSON.stringify(keys);
    // A list that does not fit is left out, and the keys are then known only from the owner's state.
    const listed = Buffer.byteLength(list) <= MAX_LIST_BYTES && { keys: list };
    return this.#write(claimant, { createIndex: String(createIndex), ...listed }, claim);
  }

  async drop(claimPaths: readonly string[]): Promise<void> {
    await Promise.all(claimPaths.map((path) => this.#variables.remove(path)));
  }

  /** Drops the claims from before this Variable was claimed, except an unbound one whose create may yet arrive. */
  prune(earlier: readonly VariableClaim[], variable: VariableStub, keptPath: string): Promise<void> {
    const obsolete = earlier.filter((claim) => claim.Items.createIndex ?? isTooOldFor(claim, variable));
    return this.drop(obsolete.map(({ Path }) => Path).filter((path) => path !== keptPath));
  }

  async #write({ owner, mark }: Claimant, proof: Record<string, string>, at?: ClaimAt): Promise<ClaimAt> {
    const path =
      at?.Path ?? `${claimFolder(this.#path)}${owner.uid}/${this.#host.runtime.randomBytes(4).toString("hex")}`;
    const items = { path: this.#path, owner: owner.id, ownerUid: owner.uid, ...(mark && { mark }), ...proof };
    return { Path: path, ModifyIndex: (await this.#variables.write(path, items, at?.ModifyIndex)).ModifyIndex };
  }

  #digestOf(ownerUid: string, keys: readonly string[], items: Record<string, string>): Promise<string> {
    const values = new Map(Object.entries(items));
    return this.#host.digest(JSON.stringify([ownerUid, keys.map((key) => [key, values.get(key)])]));
  }
}

function isTooOldFor(claim: VariableClaim, variable: VariableStub): boolean {
  return variable.CreateTime - claim.CreateTime > LONGEST_CREATE_NS;
}
