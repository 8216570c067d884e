import type { JsonObject } from "../../common/json.ts";
import { nomadPath, type NomadCall, type NomadCaller } from "./calls.ts";

export interface JobStub {
  ID: string;
  Namespace: string;
  Type: string;
  Status: string;
  Stop: boolean;
  CreateIndex: number;
  JobModifyIndex: number;
}

export interface NomadJob extends JobStub {
  Version: number;
  Meta: Record<string, string> | null;
  Periodic: object | null;
  ParameterizedJob: object | null;
  TaskGroups: { Name: string; Count: number }[];
}

/** Why the scheduler found no node. */
export interface PlacementMetrics {
  NodesEvaluated: number;
  NodesExhausted: number;
  ConstraintFiltered: Record<string, number> | null;
  DimensionExhausted: Record<string, number> | null;
  QuotaExhausted: string[] | null;
}

export interface Evaluation {
  Status: string;
  StatusDescription?: string;
  TriggeredBy: string;
  CreateIndex: number;
  FailedTGAllocs?: Record<string, PlacementMetrics> | null;
}

export interface Deployment {
  JobVersion: number;
  Status: string;
  StatusDescription: string;
  CreateIndex: number;
}

export interface TaskState {
  State: string;
  Failed: boolean;
  Restarts: number;
  StartedAt: string | null;
  Events: { Type: string; DisplayMessage: string }[] | null;
}

export interface Allocation {
  TaskGroup: string;
  JobVersion: number;
  DesiredStatus: string;
  ClientStatus: string;
  ClientDescription: string;
  NextAllocation?: string;
  TaskStates: Record<string, TaskState> | null;
}

/** The source of one version, which Nomad shows in its UI. */
export interface Submission {
  Source: string;
  Format: string;
  Variables?: string;
}

/** How a field, a block, a task or a group would change. */
export interface Difference {
  Type: string;
  Name: string;
  Fields?: Difference[] | null;
  Objects?: Difference[] | null;
  Tasks?: Difference[] | null;
}

export interface JobDifference extends Pick<Difference, "Type" | "Fields" | "Objects"> {
  TaskGroups: Difference[] | null;
}

/** One job. A job holds no secret of fleetsync's, so errors quote Nomad. */
export class JobClient {
  readonly #client: NomadCaller;
  readonly #namespace: string;
  readonly #id: string;

  constructor(client: NomadCaller, namespace: string, id: string) {
    this.#client = client;
    this.#namespace = namespace;
    this.#id = id;
  }

  read(): Promise<NomadJob | undefined> {
    return this.#client.find(this.#call("read"));
  }

  evaluations(): Promise<Evaluation[]> {
    return this.#client.list(this.#call("list the evaluations of", "/evaluations"));
  }

  deployments(): Promise<Deployment[]> {
    return this.#client.list(this.#call("list the deployments of", "/deployments"));
  }

  allocations(): Promise<Allocation[]> {
    return this.#client.list(this.#call("list the allocations of", "/allocations"));
  }

  /** Nomad keeps only the last few versions, and may be set to keep no sources. */
  submission(version: number): Promise<Submission | undefined> {
    const call = this.#call("read the source of", "/submission");
    return this.#client.find({ ...call, query: { ...call.query, version } });
  }

  /** What registering would change. It changes nothing itself. */
  async plan(definition: JsonObject): Promise<JobDifference> {
    const call = { ...this.#call("plan", "/plan"), method: "POST" as const, body: { Job: definition, Diff: true } };
    return (await this.#client.call<{ Diff: JobDifference }>(call)).Diff;
  }

  /**
   * Conditional on `jobModifyIndex`, where 0 means that the job must not exist. Gives the job's new
   * `JobModifyIndex`, except that a job which Nomad finds unchanged keeps the one that it had.
   */
  async register(definition: JsonObject, submission: Submission, jobModifyIndex: number): Promise<number> {
    const body = { Job: definition, Submission: submission, EnforceIndex: true, JobModifyIndex: jobModifyIndex };
    const call = { ...this.#call("register"), method: "POST" as const, body };
    return (await this.#client.call<{ JobModifyIndex: number }>(call)).JobModifyIndex;
  }

  async stop({ purge }: { purge: boolean }): Promise<void> {
    await this.#client.find({ ...this.#call("stop"), method: "DELETE", query: { namespace: this.#namespace, purge } });
  }

  #call(verb: string, suffix = ""): NomadCall {
    const path = nomadPath`/v1/job/${this.#id}` + suffix;
    return { what: `${verb} the job '${this.#id}'`, path, query: { namespace: this.#namespace }, quote: true };
  }
}
