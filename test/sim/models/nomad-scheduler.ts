import type { Json } from "./json.ts";
import type { NomadJobs } from "./nomad-jobs.ts";
import type { Allocation, Deployment, Evaluation, Job, JobRecord, NomadChange, NomadState } from "./nomad-state.ts";
import type { NomadVariables } from "./nomad-variables.ts";

const PROGRESS_DEADLINE_NS = 600e9;
/** Stands in for Nomad's garbage collection, so that a long run's replies stay small. */
const KEPT_VERSIONS = 6;

export interface SchedulerOptions {
  /**
   * Asked when a version's tasks start: whether they stay up. `readVariable` gives the items of a Variable in the
   * job's namespace. A job that is refused after it found one missing waits for it, as a template does.
   * Default: always.
   */
  acceptsJob?(job: Job, readVariable: (path: string) => Record<string, string> | undefined): boolean;
}

/** The allocations of one version. */
interface Placement {
  record: JobRecord;
  job: Job;
  allocations: Allocation[];
  /** None for a batch job. */
  deployment?: Deployment;
  /** The Variables that its tasks wait for. */
  missing: string[];
}

/**
 * Nomad's scheduler, deployment watcher and clients. Every job fits, a new version replaces all allocations at once,
 * a crashed one is never in fact rescheduled, and a change to a Variable restarts no running task.
 */
export class NomadScheduler {
  readonly #placements = new Map<JobRecord, Placement>();
  /** The last version whose deployment succeeded, for `AutoRevert`. */
  readonly #stable = new WeakMap<JobRecord, Job>();

  constructor(
    private readonly state: NomadState,
    private readonly tables: { jobs: NomadJobs; variables: NomadVariables },
    private readonly options: SchedulerOptions,
  ) {}

  enqueue(record: JobRecord, evaluation: Evaluation): void {
    this.#later(record, this.state.world.between(10, 300), () => {
      evaluation.Status = "complete";
      if (this.#placements.get(record)?.job.Version === record.job.Version) return;
      this.#retire(record);
      if (!record.job.Stop) this.#place(record);
    });
  }

  notice({ kind, namespace, name, object }: NomadChange): void {
    for (const [record, placement] of this.#placements) {
      if (record.job.Namespace !== namespace) continue;
      if (kind === "Job" && !object && record.job.ID === name) this.#placements.delete(record);
      if (kind === "Variable" && object && placement.missing.includes(name)) this.#startSoon(placement);
    }
  }

  #retire(record: JobRecord): void {
    const { job } = record;
    const { deployment, allocations = [] } = this.#placements.get(record) ?? {};
    this.#placements.delete(record);
    if (deployment?.Status === "running") {
      const why = job.Stop ? "because job is stopped" : "due to newer version of job";
      Object.assign(deployment, { Status: "cancelled", StatusDescription: `Cancelled ${why}` });
    }
    for (const allocation of allocations) allocation.DesiredStatus = "stop";
    this.#later(record, this.state.world.between(100, 1000), () => {
      for (const each of allocations) if (each.ClientStatus !== "failed") this.#setTasks(job, [each], "complete");
      if (record.job.Stop) this.tables.jobs.setStatus(record, "dead");
    });
    const isRecent = ({ JobVersion }: Allocation | Deployment) => JobVersion > job.Version - KEPT_VERSIONS;
    record.allocations = record.allocations.filter(isRecent);
    record.deployments = record.deployments.filter(isRecent);
    record.evaluations = record.evaluations.slice(-2 * KEPT_VERSIONS);
  }

  #place(record: JobRecord): void {
    const { job } = record;
    const { world } = this.state;
    const allocations = job.TaskGroups.flatMap(({ Name, Count }) =>
      Array.from({ length: Count }, (): Allocation => ({
        ...{ ID: world.uuid(), TaskGroup: Name, JobVersion: job.Version, DesiredStatus: "run" },
        ...{ ClientStatus: "pending", ClientDescription: "", TaskStates: null },
      })),
    );
    const placement: Placement = { record, job, allocations, missing: [] };
    record.allocations.push(...allocations);
    if (job.Type === "service") {
      placement.deployment = {
        ...{ ID: world.uuid(), JobVersion: job.Version, CreateIndex: this.state.nextIndex() },
        ...{ Status: "running", StatusDescription: "Deployment is running" },
      };
      record.deployments.push(placement.deployment);
    }
    this.#placements.set(record, placement);
    this.#startSoon(placement);
    this.tables.jobs.setStatus(record, "running");
  }

  #startSoon(placement: Placement): void {
    placement.missing = [];
    this.#whilePlaced(placement, this.state.world.between(200, 1000), () => this.#start(placement));
  }

  #start(placement: Placement): void {
    const { job, allocations } = placement;
    const missing: string[] = [];
    const accepted = this.options.acceptsJob?.(job, (path) => {
      const variable = this.tables.variables.find(job.Namespace, path);
      if (!variable) missing.push(path);
      return variable?.Items;
    });
    if (accepted === false && missing.length > 0) {
      placement.missing = missing;
      return this.#awaitDeadline(placement);
    }
    this.#setTasks(job, allocations, "running");
    const settle = () => (accepted === false ? this.#crash(placement) : this.#succeed(placement));
    this.#whilePlaced(placement, this.state.world.between(2000, 5000), settle);
  }

  #succeed({ record, job, allocations, deployment }: Placement): void {
    if (!deployment) {
      this.#setTasks(job, allocations, "complete");
      this.tables.jobs.setStatus(record, "dead");
    } else if (deployment.Status === "running") {
      Object.assign(deployment, { Status: "successful", StatusDescription: "Deployment completed successfully" });
      this.#stable.set(record, job);
    }
  }

  /** While Nomad may reschedule, it has hope until the deadline, however early the tasks crashed. */
  #crash(placement: Placement): void {
    const { record, job, allocations, deployment } = placement;
    const { Attempts, Unlimited } = job.TaskGroups[0]?.ReschedulePolicy ?? {};
    const isFinal = !deployment || (Attempts === 0 && !Unlimited);
    this.#setTasks(job, allocations, "failed");
    this.tables.jobs.setStatus(record, isFinal ? "dead" : "pending");
    if (isFinal) this.#fail(placement, "unhealthy allocations");
    else this.#awaitDeadline(placement);
  }

  #awaitDeadline(placement: Placement): void {
    const deadlineNs = updateOf(placement.job).ProgressDeadline ?? PROGRESS_DEADLINE_NS;
    this.#whilePlaced(placement, deadlineNs / 1e6, () => this.#fail(placement, "progress deadline"));
  }

  #fail({ record, job, deployment }: Placement, cause: string): void {
    if (deployment?.Status !== "running") return;
    const reverts = updateOf(job).AutoRevert && record.job.Version === job.Version;
    const stable = reverts ? this.#stable.get(record) : undefined;
    const reversal = stable ? ` - rolling back to job version ${stable.Version}` : "";
    Object.assign(deployment, { Status: "failed", StatusDescription: `Failed due to ${cause}${reversal}` });
    if (!stable) return;
    const submission = record.submissions.get(stable.Version);
    this.tables.jobs.register(job.Namespace, stable, { submission, triggeredBy: "deployment-watcher" });
  }

  #setTasks(job: Job, allocations: Allocation[], status: keyof typeof TASKS): void {
    const { description, State, Events } = TASKS[status];
    const now = new Date(this.state.world.nowMs()).toISOString();
    for (const allocation of allocations) {
      const group = job.TaskGroups.find(({ Name }) => Name === allocation.TaskGroup);
      const names = allocation.TaskStates
        ? Object.keys(allocation.TaskStates)
        : (group?.Tasks.map(({ Name }) => Name) ?? []);
      const stateOf = (name: string) => {
        const StartedAt = allocation.TaskStates?.[name]?.StartedAt ?? now;
        return { State, Failed: status === "failed", Restarts: 0, StartedAt, Events };
      };
      const TaskStates = Object.fromEntries(names.map((name) => [name, stateOf(name)]));
      Object.assign(allocation, { ClientStatus: status, ClientDescription: description, TaskStates });
    }
  }

  #whilePlaced(placement: Placement, ms: number, run: () => void): void {
    this.#later(placement.record, ms, () => {
      if (this.#placements.get(placement.record) === placement) run();
    });
  }

  /** Unless the job has been purged by then. */
  #later(record: JobRecord, ms: number, run: () => void): void {
    this.state.world.after(ms, () => {
      if (this.tables.jobs.find(record.job.Namespace, record.job.ID) === record) run();
    });
  }
}

function updateOf(job: Job): Json {
  return { ...job.Update, ...job.TaskGroups[0]?.Update };
}

const STARTED = { Type: "Started", DisplayMessage: "Task started by client" };
const exited = (code: number) => ({ Type: "Terminated", DisplayMessage: `Exit Code: ${code}` });

const TASKS = {
  running: { description: "Tasks are running", State: "running", Events: [STARTED] },
  complete: { description: "All tasks have completed", State: "dead", Events: [STARTED, exited(0)] },
  failed: { description: "Failed tasks", State: "dead", Events: [STARTED, exited(1)] },
};
