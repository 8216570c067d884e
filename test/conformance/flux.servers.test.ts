import { inject } from "vitest";
import { kubeconfigFor } from "../../sandbox/kubernetes.ts";
import { fluxObjects, installFlux } from "../support/flux.ts";
import { ids } from "../support/sites.ts";
import { unique } from "../support/world.ts";
import { describeConformance } from "./replay.ts";

const [east] = inject("clusters");

describeConformance({
  provider: "Microsoft.KubernetesConfiguration",
  files: [
    "preview/2022-01-01-preview",
    "stable/2022-03-01",
    "stable/2022-11-01",
    "stable/2023-05-01",
    "preview/2024-04-01-preview",
  ].map(
    (version) =>
      `kubernetesconfiguration/resource-manager/Microsoft.KubernetesConfiguration/${version}/fluxconfiguration.json`,
  ),
  extraFields: ["resourceId", "startTime", "endTime"],
  async arrange({ world, group }) {
    await installFlux(east);
    const properties = { kubeconfig: kubeconfigFor(east, east.adminToken) };
    await world.api.put(ids.cluster(group, "clusterName1"), { location: "westeurope", properties });
    // Every example names the same namespace, and they all share one cluster.
    const namespace = unique("example");
    let waits = false;
    return {
      adapt(body, { method }) {
        if (method === "PUT") body.properties.namespace = namespace;
        waits ||= body.properties.waitForReconciliation;
      },
      meanwhile: async () =>
        waits &&
        fluxObjects(east, namespace)
          .reportAll()
          .catch(() => undefined),
    };
  },
});
