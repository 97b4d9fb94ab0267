// Requests to the application, with the bearer token if it has asked for one.

const TOKEN = `vltava.token:${location.pathname}`;
const PATIENCE_MS = 20_000;

/** A request that was refused, or had no answer. */
export class Failure extends Error {
  /** @param {string} code The server's name for the error, or `unreachable`. @param {string} message */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

let token = remembered();

function remembered() {
  try {
    return sessionStorage.getItem(TOKEN);
  } catch {
    return null;
  }
}

export function hasToken() {
  return token !== null;
}

/** Keeps a token until the tab is closed, or forgets it. @param {string | null} next */
export function setToken(next) {
  token = next;
  try {
    if (next === null) sessionStorage.removeItem(TOKEN);
    else sessionStorage.setItem(TOKEN, next);
  } catch {
    // A browser that allows no storage asks again after a reload.
  }
}

/**
 * The body of a route's answer. The routes lie beside the console's directory, under whatever prefix they are mounted.
 *
 * @param {string} route
 * @param {Record<string, string>} [query]
 * @throws {Failure}
 */
export async function get(route, query = {}) {
  const url = new URL(`../${route}`, location.href);
  url.search = new URLSearchParams(query).toString();
  let response, body;
  try {
    response = await fetch(url, {
      headers: token === null ? {} : { authorization: `Bearer ${token}` },
      cache: "no-store",
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    body = await response.text();
  } catch (error) {
    const isSlow = error instanceof DOMException && error.name === "TimeoutError";
    throw new Failure("unreachable", isSlow ? `No answer came in ${PATIENCE_MS / 1000} s.` : "The connection failed.");
  }
  if (!response.ok) throw refusal(response.status, body);
  return body;
}

/** @param {number} status @param {string} body */
function refusal(status, body) {
  if (status === 401) return new Failure("unauthorized", "The application asks for a token.");
  try {
    const { error, message } = JSON.parse(body);
    if (typeof error === "string" && typeof message === "string") return new Failure(error, message);
  } catch {
    // A proxy has answered in the application's place.
  }
  return new Failure("unreachable", `The answer had the status ${status}.`);
}
