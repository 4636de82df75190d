// The public HTTP API. Paths are relative, so the console also works under a proxy's prefix.

import { token } from "./session.js";

const TIMEOUT_MS = 60_000;
const PAGE_ITEMS = 5_000;

export class ApiError extends Error {
  /** `status` is 0 if nothing answered. */
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  get isOutage() {
    return [0, 502, 503, 504].includes(this.status);
  }
}

export async function get(path, params, signal) {
  return jsonOf(await request(path, { params, signal: limited(signal) }));
}

/** Waits for the answer however long it takes. */
export async function getSlowly(path, params, signal) {
  return jsonOf(await request(path, { params, signal }));
}

export async function getFile(path, params) {
  return (await request(path, { params })).blob().catch(unreachable);
}

/** Every page of a list, through `read`, which is a function like `get`. */
export async function getAll(read, path, params, idOf) {
  const pages = [];
  do {
    const after = pages.length ? idOf(pages.at(-1).at(-1)) : null;
    pages.push(await read(path, { ...params, after, limit: PAGE_ITEMS }));
  } while (pages.at(-1).length === PAGE_ITEMS);
  return pages.flat();
}

/** `body` is JSON text. */
export async function post(path, body) {
  return jsonOf(await request(path, { method: "POST", body, signal: limited() }));
}

/** Yields the text of an answer as it arrives. */
export async function* stream(path, params, signal) {
  const response = await request(path, { params, signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  try {
    for (let part; !(part = await reader.read().catch(unreachable)).done;) yield part.value;
  } finally {
    reader.cancel().catch(() => {});
  }
}

export function queryString(params = {}) {
  const pairs = Object.entries(params).flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  const query = new URLSearchParams(pairs.filter(([, value]) => value != null && value !== "")).toString();
  return query && `?${query}`;
}

async function request(path, { params, ...options }) {
  const headers = token() ? { authorization: `Bearer ${token()}` } : {};
  if (options.body) headers["content-type"] = "application/json";
  const response = await fetch(`v1/${path}${queryString(params)}`, { ...options, headers }).catch(unreachable);
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw new ApiError(response.status, problem.detail ?? `the server answered ${response.status}`);
}

async function jsonOf(response) {
  const text = await response.text().catch(unreachable);
  return JSON.parse(text, JSON.rawJSON && /[:,[]-?\d{16}/.test(text) ? keepBigIntegers : undefined);
}

// An event's data may hold whole numbers too long for JavaScript to keep.
function keepBigIntegers(_, value, { source }) {
  return Number.isInteger(value) && !Number.isSafeInteger(value) ? JSON.rawJSON(source) : value;
}

function limited(signal) {
  return AbortSignal.any([AbortSignal.timeout(TIMEOUT_MS), signal].filter(Boolean));
}

function unreachable() {
  throw new ApiError(0, "the engine does not answer");
}
