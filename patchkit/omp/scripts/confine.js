// Preloaded into OMP, which calls out unasked. Every HTTP request goes to one stand-in on loopback, or nowhere.
const net = require("node:net");

const standIn = process.env.PATCHKIT_STAND_IN;
const realFetch = globalThis.fetch;
const refusal = target => new TypeError(`patchkit allows no connection to ${target}`);

async function confinedFetch(input, init) {
	const request = input instanceof Request ? new Request(input, init) : new Request(String(input), init);
	const url = new URL(request.url);
	if (["data:", "blob:", "file:"].includes(url.protocol)) return realFetch(request.url);
	if (!standIn) throw refusal(url.origin);
	const headers = new Headers(request.headers);
	headers.set("x-original-url", request.url);
	// Built anew, so that Bun's `proxy` and `unix` options and a redirect cannot lead elsewhere.
	return realFetch(standIn + url.pathname + url.search, {
		method: request.method,
		headers,
		body: request.body ? await request.arrayBuffer() : undefined,
		signal: request.signal,
		redirect: "manual",
	});
}
globalThis.fetch = Object.assign(confinedFetch, { preconnect() {} });

// Callers take a refused WebSocket as the sign to use HTTP.
globalThis.WebSocket = new Proxy(WebSocket, {
	construct(_target, [url]) {
		throw refusal(url);
	},
});

// node:http, node:http2 and node:tls end up here.
net.Socket.prototype.connect = function () {
	process.nextTick(() => this.destroy(refusal("a socket")));
	return this;
};
Bun.connect = async () => {
	throw refusal("a socket");
};

// A worker has globals of its own, and inherits no preload.
globalThis.Worker = new Proxy(Worker, {
	construct(target, [entry, options], newTarget) {
		const preload = [__filename, ...[options?.preload ?? []].flat()];
		return Reflect.construct(target, [entry, { ...options, preload }], newTarget);
	},
});
