// A signer for the a2agate signing profile, written from the profile's text and
// sharing nothing with the Go one. It works on A2A's JSON forms, and handles what
// executor.js emits: artifact updates, then one status update that ends the turn.
import { createHash, createPrivateKey, createPublicKey, generateKeyPairSync } from "node:crypto";
import { generateAgentCardSignature } from "@a2a-js/sdk";
import { CompactSign } from "jose";

const EXTENSION = "urn:a2agate:signing:v1";
const SEAL = `${EXTENSION}:seal`;
const QUESTION = `${EXTENSION}:question`;

// RFC 8785 is defined by JSON.stringify's spelling and sort()'s UTF-16 order.
function jcs(value) {
  if (Array.isArray(value)) return `[${value.map(jcs).join(",")}]`;
  if (value === null || typeof value !== "object") return JSON.stringify(value);
  const members = Object.keys(value).sort().map((name) => `${JSON.stringify(name)}:${jcs(value[name])}`);
  return `{${members.join(",")}}`;
}

const sha256 = (chunks) => createHash("sha256").update(Buffer.concat(chunks)).digest();

function frame(content = "") {
  const bytes = Buffer.from(content);
  const length = Buffer.alloc(8);
  length.writeBigUInt64BE(BigInt(bytes.length));
  return Buffer.concat([length, bytes]);
}

function meta(metadata = {}) {
  const signed = Object.entries(metadata).filter(([name]) => !name.startsWith("urn:a2agate:"));
  return signed.length ? jcs(Object.fromEntries(signed)) : "";
}

function content(part) {
  if ("text" in part) return ["t", part.text];
  if ("raw" in part) return ["r", Buffer.from(part.raw, "base64")];
  if ("url" in part) return ["u", part.url];
  return ["d", jcs(part.data ?? null)];
}

function digest(tag, id, { name, description, extensions = [], metadata, parts = [] }) {
  const framed = parts.flatMap((part) => {
    const [kind, bytes] = content(part);
    return [Buffer.from(kind), ...[bytes, part.mediaType, part.filename, meta(part.metadata)].map((x) => frame(x))];
  });
  const head = [tag, id, name, description, Buffer.concat(extensions.map((x) => frame(x))), meta(metadata)];
  return sha256([...head.map((x) => frame(x)), sha256(framed)]).toString("base64url");
}

export const requestDigest = ({ messageId, parts, referenceTaskIds }) =>
  digest("a2agate.v1.request", messageId, { parts, extensions: referenceTaskIds });

export class Signer {
  #identity;
  #key;
  #agent;
  #cardKeys = generateKeyPairSync("ec", { namedCurve: "P-256" });
  #tasks = new Map();

  // identity is {keyId, issuer, key: PKCS #8 in base64, chain: DER in base64, leaf first}.
  constructor(identity, interfaceUrl) {
    this.#identity = identity;
    this.#key = createPrivateKey({ key: Buffer.from(identity.key, "base64"), format: "der", type: "pkcs8" });
    this.#agent = interfaceUrl;
  }

  jwks() {
    const key = createPublicKey(this.#cardKeys.privateKey).export({ format: "jwk" });
    return { keys: [{ ...key, kid: "js-card", alg: "ES256", use: "sig" }] };
  }

  // The card is signed by the SDK's own card signer, in the form that it chooses.
  signCard(card, agentUrl) {
    const { keyId, issuer, chain } = this.#identity;
    const params = {
      agentUrl,
      securityDigest: sha256([Buffer.from(jcs({ skills: card.skills }))]).toString("base64url"),
      issuedAt: new Date().toISOString(),
      questions: "sealed",
      keys: [{ keyId, issuer, delegationCert: chain }],
    };
    const extensions = [...card.capabilities.extensions, { uri: EXTENSION, params }];
    const capabilities = { ...card.capabilities, extensions };
    const sign = generateAgentCardSignature(this.#cardKeys.privateKey, { alg: "ES256", kid: "js-card", typ: "JOSE" });
    return sign({ ...card, capabilities });
  }

  received(taskId, message) {
    if (!this.#tasks.has(taskId)) this.#tasks.set(taskId, { requests: [], artifacts: new Map() });
    this.#tasks.get(taskId).requests.push(requestDigest(message));
  }

  emitted(taskId, { artifact, append }) {
    const { artifacts } = this.#tasks.get(taskId);
    const held = append && artifacts.get(artifact.artifactId);
    if (!held) {
      artifacts.set(artifact.artifactId, structuredClone(artifact));
      return;
    }
    held.parts.push(...artifact.parts);
    held.metadata = { ...held.metadata, ...artifact.metadata };
  }

  // seal returns the metadata for a completing status update or a direct reply,
  // whose own ids and message are those of `result`.
  async seal(taskId, result) {
    const { requests, artifacts } = this.#tasks.get(taskId);
    this.#tasks.delete(taskId);
    const sealed = [...artifacts].map(([id, artifact]) => ({ id, digest: digest("a2agate.v1.artifact", id, artifact) }));
    return { [SEAL]: await this.#sign("a2agate-seal+jws", result, { requests, artifacts: sealed }) };
  }

  // sealQuestion returns the metadata for a status update that asks.
  async sealQuestion(state, question) {
    const { requests } = this.#tasks.get(question.taskId);
    return { [QUESTION]: await this.#sign("a2agate-question+jws", question, { requests, state }) };
  }

  #sign(typ, { taskId, contextId, message }, more) {
    const claims = {
      iss: this.#identity.issuer,
      agent: this.#agent,
      createdAt: new Date().toISOString(),
      taskId,
      contextId,
      message: message && digest("a2agate.v1.message", message.messageId, message),
      ...more,
    };
    const header = { alg: "ES256", kid: this.#identity.keyId, typ };
    return new CompactSign(Buffer.from(JSON.stringify(claims))).setProtectedHeader(header).sign(this.#key);
  }
}
