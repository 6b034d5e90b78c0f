// The service worker: it keeps one build's files, and shows pushes. It stores no answer of the API.
/* global self, caches, fetch, Response, TextDecoder, TextEncoder, URL */

/** @typedef {{title: string, body: string, tag: string, path: string, approval_id?: string}} Message */

const worker = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));
const scope = worker.registration.scope;
// The server fills these in.
const version = "{build}";
const files = "{files}".split(" ").map((path) => `${scope}_/${version}${path}`);
// Other applications, and other Belays, may share the origin.
const cachePrefix = `belay ${scope} `;
const cacheName = cachePrefix + version;

worker.addEventListener("install", (event) => event.waitUntil(keepFiles()));
worker.addEventListener("activate", (event) => event.waitUntil(dropOtherBuilds()));

worker.addEventListener("fetch", (event) => {
  const { request } = event;
  if (files.includes(request.url)) {
    event.respondWith(kept(request.url).then((file) => file ?? fetch(request)));
  } else if (request.mode === "navigate" && !request.url.includes("code=")) {
    // The page is always the server's newest. The kept one only says that the server is away, and waits for it.
    event.respondWith(fetch(request).catch(async () => (await kept(scope)) ?? Response.error()));
  }
});

worker.addEventListener("push", (event) => event.waitUntil(show(event.data?.json())));

worker.addEventListener("notificationclick", (event) => {
  const { action, notification } = event;
  notification.close();
  event.waitUntil(action ? answer(notification.data, action === "approve") : open(notification.data.path));
});

async function keepFiles() {
  await (await caches.open(cacheName)).addAll([scope, ...files]);
  // An open page has loaded these already, so it does not miss the old build's.
  await worker.skipWaiting();
}

async function dropOtherBuilds() {
  const stale = (await caches.keys()).filter((name) => name.startsWith(cachePrefix) && name !== cacheName);
  await Promise.all(stale.map((name) => caches.delete(name)));
  await worker.clients.claim();
}

/** @param {string} url */
function kept(url) {
  return caches.match(url, { cacheName, ignoreVary: true });
}

/** @param {Message} message */
function show(message) {
  const buttons = [{ action: "approve", title: "Approve" }, { action: "deny", title: "Deny" }];
  const options = {
    body: message.body,
    tag: message.tag,
    renotify: true,
    icon: `${scope}icon-192.png`,
    badge: `${scope}badge.png`,
    data: message,
    actions: message.approval_id ? buttons : [],
  };
  return worker.registration.showNotification(message.title, options);
}

/** @param {string} path */
async function open(path) {
  const url = new URL(path, scope).href;
  const [page] = await worker.clients.matchAll({ type: "window" });
  if (!page) return worker.clients.openWindow(url);
  // The page goes there by itself, which keeps what is typed in it.
  page.postMessage(`/${path}`);
  return page.focus();
}

/**
 * An answer that does not arrive is never dropped in silence.
 * @param {Message} message
 * @param {boolean} allow
 */
async function answer(message, allow) {
  const problem = await decide(message.approval_id ?? "", allow).catch(() => "the server did not answer");
  if (problem) await show({ ...message, title: "Your answer was not sent", body: problem, approval_id: undefined });
}

/**
 * Calls Approvals/Decide over gRPC-Web.
 * @param {string} id
 * @param {boolean} allow
 * @returns {Promise<string>} Why it was refused, or nothing.
 */
async function decide(id, allow) {
  // Fields 1 and 2 of a Decision. An id has at most 64 bytes, so each length fits in one.
  const decision = [0x0a, id.length, ...new TextEncoder().encode(id), 0x10, Number(allow)];
  const response = await fetch(`${scope}belay.v1.Approvals/Decide`, {
    method: "POST",
    headers: { "content-type": "application/grpc-web+proto", "x-grpc-web": "1" },
    body: new Uint8Array([0, 0, 0, 0, decision.length, ...decision]),
  });
  const refusal = response.headers.get("grpc-message");
  if (refusal) return decodeURIComponent(refusal);
  const accepted = /grpc-status: ?0\r\n/.test(new TextDecoder().decode(await response.arrayBuffer()));
  return accepted ? "" : `the server answered ${response.status}`;
}
