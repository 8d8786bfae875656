// Requests an item's HTML, and keeps the latest prefetched response so that confirming need not wait for the server.

import { send } from "../server.js";

let prefetched = null;

const sendRequest = (form, entries, item = "") => send(form.dataset.itemUrl, form, { entries, item });

/** Return a promise of the response for `item`, or for the first pending item of the serialized `entries`. */
export async function fetchItem(form, entries, item) {
  const isPrefetched = !item && prefetched?.entries === entries;
  return (isPrefetched && (await prefetched.response)) || sendRequest(form, entries, item);
}

/** Start the request for the first pending item of `entries`. Return a promise of the response, or of null. */
export function prefetchItem(form, entries) {
  if (prefetched?.entries !== entries) prefetched = { entries, response: sendRequest(form, entries).catch(() => null) };
  return prefetched.response;
}
