import { randomUUID } from "node:crypto";
import fc from "fast-check";
import { expect, inject, onTestFinished, test } from "vitest";
import { Registration } from "../../cli/entra/applications.ts";
import { Graph } from "../../cli/entra/graph.ts";
import { serveJson } from "../../sandbox/stand-ins/server.ts";
import { FleetsyncError } from "../../shared/common/errors.ts";
import { forAll, MARKER } from "./check.ts";
import { editedValue, oddValue } from "./inputs.ts";

const [ME, APP_ID, SCOPE_ID] = [randomUUID(), randomUUID(), randomUUID()];
/** It serves as an application, as its owners and as its service principal. */
const VALID = {
  id: randomUUID(),
  appId: APP_ID,
  displayName: "fleetsync",
  identifierUris: ["api://fleetsync"],
  api: {
    oauth2PermissionScopes: [{ id: SCOPE_ID, value: "user_impersonation", isEnabled: true }],
    preAuthorizedApplications: [{ appId: APP_ID, delegatedPermissionIds: [SCOPE_ID] }],
  },
  spa: { redirectUris: [] },
  requiredResourceAccess: [{ resourceAppId: APP_ID, resourceAccess: [{ id: SCOPE_ID, type: "Scope" }] }],
  value: [{ id: ME }],
};

/** Registers against a stand-in that answers every request with this body. */
async function openDirectory() {
  let answer: unknown;
  const server = await serveJson(inject("tls"), async () => ({ status: 200, body: answer }));
  onTestFinished(server.stop);
  return (body: unknown) => {
    answer = body;
    return new Registration(new Graph(new URL(server.url), MARKER), { name: "fleetsync", ownerId: ME }).run();
  };
}

test("a damaged reply from Graph gives an error of our own, or settings that are safe to put in an environment", async () => {
  const register = await openDirectory();
  expect(await register(VALID)).toEqual({ audience: `api://${APP_ID}`, dashboardClientId: APP_ID });
  // Graph's own description lets these two be null.
  expect(await register({ ...VALID, spa: null, displayName: null })).toMatchObject({ dashboardClientId: APP_ID });
  await forAll(fc.oneof(editedValue(fc.constant(VALID)), oddValue), 100, (body) =>
    register(body).then(
      ({ audience, dashboardClientId }) =>
        expect(`${audience} ${dashboardClientId}`).toMatch(/^api:\/\/[\da-f-]{36} [\da-f-]{36}$/i),
      (error) => {
        expect(error).toBeInstanceOf(FleetsyncError);
        expect(error.message).not.toContain(MARKER);
      },
    ),
  );
});

test("a reply that is not Graph's, such as a proxy's sign-in page, is not taken for a missing application", async () => {
  const register = await openDirectory();
  await expect(register(undefined)).rejects.toThrow(
    /^The reply to GET .* is not one of Microsoft Graph's: it is no JSON object. Check --graph/,
  );
  await expect(register({ ...VALID, spa: {} })).rejects.toThrow("its spa.redirectUris is required");
});
