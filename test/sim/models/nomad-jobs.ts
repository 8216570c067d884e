import { compareText, type Json } from "./json.ts";
import { canonicalize, diff, planned, specOf, type Jobspec } from "./nomad-jobspec.ts";
import type { Evaluation, Job, JobRecord, NomadState } from "./nomad-state.ts";
import { Refusal, textReply } from "./wire.ts";

interface Registration {
  submission?: Json | null;
  /** The `JobModifyIndex` that the job must have, or 0 if it must not exist. */
  enforceIndex?: number;
  triggeredBy?: Evaluation["TriggeredBy"];
}

/** The servers' rules for a write to a job. What comes of each evaluation is the scheduler's affair. */
export class NomadJobs {
  readonly #records = new Map<string, JobRecord>();

  constructor(
    private readonly state: NomadState,
    private readonly onEvaluation: (record: JobRecord, evaluation: Evaluation) => void,
  ) {}

  find(namespace: string, id: string): JobRecord | undefined {
    return this.#records.get(`${namespace}/${id}`);
  }

  list(namespace: string): Job[] {
    return [...this.#records.values()]
      .map(({ job }) => job)
      .filter((job) => namespace === "*" || job.Namespace === namespace)
      .sort((a, b) => compareText(a.Namespace, b.Namespace) || compareText(a.ID, b.ID));
  }

  plan(namespace: string, sent: Json): Json {
    const old = this.find(namespace, sent.ID)?.job;
    return {
      JobModifyIndex: old?.JobModifyIndex ?? 0,
      Diff: planned(old && specOf(old), this.#admit(namespace, sent)),
    };
  }

  /** An unchanged job keeps its version and its index, but is evaluated all the same. */
  register(namespace: string, sent: Json, registration: Registration = {}): Evaluation {
    const { submission, enforceIndex, triggeredBy = "job-register" } = registration;
    const spec = this.#admit(namespace, sent);
    const old = this.find(namespace, spec.ID);
    if (enforceIndex !== undefined) enforce(enforceIndex, old?.job);
    const index = this.state.nextIndex();
    const isUnchanged = old && diff(specOf(old.job), spec).Type === "None";
    // Nomad takes a job with no source for a revert to version 0, whichever version it was read from.
    const source = submission ?? old?.submissions.get(0);
    const record = isUnchanged ? old : this.#addVersion(spec, index, source);
    return this.#evaluate(record, triggeredBy, index);
  }

  /** A stop is a version of its own. */
  stop(namespace: string, id: string): Evaluation | undefined {
    const old = this.find(namespace, id);
    if (!old) return undefined;
    const index = this.state.nextIndex();
    const record = this.#addVersion({ ...specOf(old.job), Stop: true }, index, old.submissions.get(old.job.Version));
    return this.#evaluate(record, "job-deregister", index);
  }

  purge(namespace: string, id: string): void {
    if (!this.#records.delete(`${namespace}/${id}`)) return;
    this.state.nextIndex();
    this.state.changed({ kind: "Job", namespace, name: id, object: undefined });
  }

  /** It moves `ModifyIndex`, but not the `JobModifyIndex` that writers fence on. */
  setStatus(record: JobRecord, Status: Job["Status"]): void {
    if (record.job.Status === Status) return;
    record.job = { ...record.job, Status, ModifyIndex: this.state.nextIndex() };
    this.#announce(record.job);
  }

  #admit(namespace: string, sent: Json): Jobspec {
    const spec = canonicalize(sent, namespace);
    if (!this.state.namespaces.has(namespace)) {
      throw new Refusal(textReply(500, `job "${spec.ID}" is in nonexistent namespace "${namespace}"`));
    }
    if (spec.TaskGroups.length === 0) throw new Refusal(textReply(500, "Missing job task groups"));
    return spec;
  }

  #addVersion(spec: Jobspec, index: number, submission?: Json | null): JobRecord {
    const old = this.find(spec.Namespace, spec.ID);
    const job: Job = {
      ...spec,
      Status: old && (old.job.Status === "running" || spec.Stop) ? old.job.Status : "pending",
      Version: old ? old.job.Version + 1 : 0,
      CreateIndex: old?.job.CreateIndex ?? index,
      ModifyIndex: index,
      JobModifyIndex: index,
    };
    const record = old ?? { job, submissions: new Map(), evaluations: [], deployments: [], allocations: [] };
    record.job = job;
    if (submission) record.submissions.set(job.Version, submission);
    this.#records.set(`${job.Namespace}/${job.ID}`, record);
    this.#announce(job);
    return record;
  }

  #evaluate(record: JobRecord, TriggeredBy: Evaluation["TriggeredBy"], CreateIndex: number): Evaluation {
    const evaluation: Evaluation = { ID: this.state.world.uuid(), Status: "pending", TriggeredBy, CreateIndex };
    record.evaluations.push(evaluation);
    this.onEvaluation(record, evaluation);
    return evaluation;
  }

  #announce(job: Job): void {
    this.state.changed({ kind: "Job", namespace: job.Namespace, name: job.ID, object: job });
  }
}

/** A conflict is a plain 500, which only its words tell from a fault. */
function enforce(index: number, job: Job | undefined): void {
  if (index === (job?.JobModifyIndex ?? 0)) return;
  const refuse = (why: string) => new Refusal(textReply(500, `Enforcing job modify index ${index}: ${why}`));
  if (!job) throw refuse("job does not exist");
  if (index === 0) throw refuse("job already exists");
  throw refuse(`job exists with conflicting job modify index: ${job.JobModifyIndex}`);
}
