import pLimit from "p-limit";
import { asFleetsyncError, FleetsyncError, type ErrorBody } from "../../common/errors.ts";
import { mintKubeconfig, type MintedKubeconfig } from "../../clusters/user-credentials.ts";
import type { ResourceContext } from "../../framework/define.ts";
import { listMembers } from "./members.ts";

/** So that even a full fleet of dead clusters is answered within the minute that ARM's clients wait. */
const CLUSTERS_AT_ONCE = 250;
const NAMED_IN_ERROR = 10;

/** A kubeconfig for each member that can give one. `omitted` says why the others could not, with the member as `target`. */
export async function mintForMembers(
  fleetId: string,
  context: ResourceContext,
): Promise<{ kubeconfigs: MintedKubeconfig[]; omitted?: ErrorBody[] }> {
  const limit = pLimit(CLUSTERS_AT_ONCE);
  const results = await Promise.all(
    (await listMembers(fleetId, context)).map(({ name, spec }) =>
      limit(() =>
        mintKubeconfig(spec.properties.clusterResourceId, context, name).catch((error): ErrorBody => ({
          ...asFleetsyncError(error).toBody(),
          target: name,
        })),
      ),
    ),
  );
  const kubeconfigs = results.filter((result) => "value" in result);
  const omitted = results.filter((result) => "code" in result);
  if (omitted.length === 0) return { kubeconfigs };
  if (kubeconfigs.length > 0) return { kubeconfigs, omitted };
  throw new FleetsyncError("NoCredentialsAvailable", {
    problem: `No member of the fleet gave a kubeconfig. ${omitted[0]?.message}`,
    status: 409,
    details: omitted.slice(0, NAMED_IN_ERROR),
  });
}
