import { createPrivateKey, createPublicKey, generateKeyPairSync, randomUUID, type KeyObject } from "node:crypto";
import { createLocalJWKSet, jwtVerify, SignJWT, type JSONWebKeySet, type JWTPayload } from "jose";

/** The keys that the Entra stand-in signs with and publishes. */
export class SigningKeys {
  jwks: JSONWebKeySet = { keys: [] };
  private current!: { kid: string; privateKey: KeyObject };

  constructor(firstKey?: string) {
    this.roll(true, firstKey === undefined ? undefined : createPrivateKey(firstKey));
  }

  roll(
    retireOld: boolean,
    privateKey: KeyObject = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey,
  ): void {
    const { n, e } = createPublicKey(privateKey).export({ format: "jwk" });
    const kid = randomUUID();
    this.current = { kid, privateKey };
    this.jwks = { keys: [{ kty: "RSA", use: "sig", kid, n, e }, ...(retireOld ? [] : this.jwks.keys)] };
  }

  sign(claims: JWTPayload): Promise<string> {
    const { kid, privateKey } = this.current;
    return new SignJWT(claims).setProtectedHeader({ alg: "RS256", typ: "JWT", kid }).sign(privateKey);
  }

  async verify(token: string, expected: { issuer: string; audience: string }): Promise<JWTPayload> {
    return (await jwtVerify(token, createLocalJWKSet(this.jwks), { ...expected, algorithms: ["RS256"] })).payload;
  }
}
