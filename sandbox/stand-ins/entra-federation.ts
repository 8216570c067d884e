import { createLocalJWKSet, decodeJwt, errors, jwtVerify, type JSONWebKeySet, type JWTPayload } from "jose";
import { kubeRequest, type Cluster } from "../clients/kubernetes.ts";

export const EXCHANGE_AUDIENCE = "api://AzureADTokenExchange";

export interface FederatedCredential {
  /** Where the signing keys come from. Entra reads them anonymously; the stand-in asks as the administrator. */
  cluster: Cluster;
  /** Such as `system:serviceaccount:shop:sync`. */
  subject: string;
  /** Default: the cluster's. */
  issuer?: string;
  /** Default: `api://AzureADTokenExchange`. */
  audience?: string;
}

/** Why a token request is refused: an AADSTS number and its meaning. */
export interface Refusal {
  aadsts: number;
  reason: string;
}

export const issuerOf = ({ issuer, cluster }: FederatedCredential): string => issuer ?? cluster.issuer;

function unverifiedClaims(assertion: string): JWTPayload | undefined {
  try {
    return decodeJwt(assertion);
  } catch {
    return undefined;
  }
}

async function checkSignature(assertion: string, cluster: Cluster): Promise<Refusal | undefined> {
  const keys = await kubeRequest<JSONWebKeySet | string>(cluster, "GET", "/openid/v1/jwks").catch(() => undefined);
  if (keys?.status !== 200) return { aadsts: 50166, reason: "The issuer's keys could not be fetched." };
  try {
    await jwtVerify(assertion, createLocalJWKSet(keys.body as JSONWebKeySet), { algorithms: ["RS256"] });
    return undefined;
  } catch (error) {
    return error instanceof errors.JWTExpired
      ? { aadsts: 700024, reason: "The client assertion is outside its valid time range." }
      : { aadsts: 700027, reason: "The client assertion failed signature validation." };
  }
}

/** Undefined if the assertion proves one of the credentials. */
export async function checkAssertion(
  assertion: string,
  credentials: readonly FederatedCredential[],
): Promise<Refusal | undefined> {
  const claims = unverifiedClaims(assertion);
  if (!claims) return { aadsts: 50027, reason: "The client assertion is not a JWT." };
  const noMatch = (aadsts: number, part: string, value: unknown): Refusal => ({
    aadsts,
    reason: `No federated identity record matches the assertion's ${part} '${String(value)}'.`,
  });
  const ofIssuer = credentials.filter((credential) => issuerOf(credential) === claims.iss);
  if (ofIssuer.length === 0) return noMatch(700211, "issuer", claims.iss);
  const credential = ofIssuer.find(({ subject }) => subject === claims.sub);
  if (!credential) return noMatch(700213, "subject", claims.sub);
  const audiences = [claims.aud].flat();
  if (!audiences.includes(credential.audience ?? EXCHANGE_AUDIENCE)) return noMatch(700212, "audience", claims.aud);
  return checkSignature(assertion, credential.cluster);
}
