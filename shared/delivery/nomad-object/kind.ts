// Namespaces, ACL objects, volumes and the like share one reconciler. An `ObjectKind` tells it how each differs.

import type { z } from "zod";
import type { MarkedState } from "../../clusters/nomad/mark-variable.ts";
import type { SpecOrdered } from "../../clusters/ownership/in-spec-order.ts";
import type { Attempt, NomadOwnership } from "../../clusters/ownership/nomad-claim.ts";
import type { JsonObject } from "../../common/json.ts";
import type { Resource, Right } from "../../engine/index.ts";
import type { NomadCall } from "../../providers/nomad/calls.ts";

/** An object as Nomad gives it. It may hold a secret, so only chosen fields are ever kept. */
export interface NomadObject extends JsonObject {
  CreateIndex: number;
  ModifyIndex: number;
}

export interface ObjectProperties extends JsonObject {
  nomadName: string;
  adopt: boolean;
  deletionPolicy: "Delete" | "Retain";
  namespace?: string;
}

/** All that is particular to one kind of Nomad object. */
export interface ObjectKind {
  /** The last word of the resource type. */
  collection: string;
  /** For messages, such as `ACL policy`. Kinds with the same noun share their objects. */
  noun: string;
  name: z.ZodString;
  /** Nomad's fields, in camelCase. With a `namespace`, the objects live in one. */
  fields: z.ZodRawShape;
  createOnly?: readonly string[];
  /** The write-only fields, each with the fields that decide where it is sent. Paths are dotted, below `properties`. */
  writeOnly?: Readonly<Record<string, readonly string[]>>;
  writeRight?: Right;

  /** How to list the objects. A kind without it is a singleton, which cannot be created or deleted. */
  list?: Pick<NomadCall, "path" | "query">;
  /** An object is at this path, followed by its key. */
  path: string;
  /** The field that holds the key. Default: `Name`. */
  keyField?: string;
  /** Nomad chooses the key, so a create that is sent twice makes two objects. */
  generatedKey?: boolean;
  /** For objects with no name: the fields that make two of them the same. */
  identifiedBy?: readonly string[];
  /** A name is unique only among objects that agree in this field. Where it is omitted, any of that name is meant. */
  nameScope?: string;
  /**
   * Nomad redacts a write-only field in its replies. So after any change by someone else, that field must be sent
   * again.
   */
  hidesChanges?: boolean;
  /** Default: a POST of the body to the object's path, or with no key yet to `path` itself. */
  write?(
    body: JsonObject,
    live: NomadObject | undefined,
    path: string,
  ): Pick<NomadCall, "path" | "method" | "query" | "body">;
  /** Finds the object in the reply to a read or a write, where it is wrapped. */
  unwrap?(reply: JsonObject): unknown;
  /** What follows the object's path in a DELETE. */
  removeSuffix?: string;
  /** What the operation should still wait for. */
  awaits?(live: NomadObject): string | undefined;
  /** Fields that Nomad works out, for the status. */
  shows?: readonly string[];
}

export interface ObjectAttempt extends Attempt {
  /** Objects up to this index were there before. */
  afterIndex: number;
  /** For an update: the object that it was sent to. */
  key?: string;
  /** Without the write-only ones. */
  properties: ObjectProperties;
}

export interface ObjectState extends NomadOwnership<ObjectAttempt>, MarkedState, SpecOrdered {
  /** The key of an object that may have our mark without being `delivered`: after a failed adoption, or the delete. */
  markedKey?: string;
  delivered?: {
    key: string;
    createIndex: number;
    modifyIndex: number;
    /** A keyed hash of each write-only field as it was sent. */
    digests: Record<string, string>;
    shown: JsonObject;
    /** The object is known to have been as wanted at `modifyIndex`. Until then, each sweep compares its fields. */
    isVerified?: boolean;
  };
}

export type ObjectResource = Resource<{ properties: ObjectProperties }, ObjectState>;
