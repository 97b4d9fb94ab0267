// The place in the console, which is kept in the address's fragment so that it can be shared and gone back to.

/** @typedef {{ page: string, query: URLSearchParams }} Route */

/** @returns {Route} */
export function current() {
  const [page = "", query] = location.hash.slice(1).split("?");
  return { page, query: new URLSearchParams(query) };
}

/** @param {string} page @param {Record<string, string>} [query] */
export function href(page, query = {}) {
  const text = new URLSearchParams(query).toString();
  return text ? `#${page}?${text}` : `#${page}`;
}
