// Preloaded into OMP, which calls out unasked. Every HTTP request goes to one stand-in on loopback, or nowhere.
const fs = require("node:fs");
const net = require("node:net");
const path = require("node:path");

const { PATCHKIT_STAND_IN: standIn, PATCHKIT_OWNER: owner, PATCHKIT_IN_USE: inUse } = process.env;
const realFetch = globalThis.fetch;
const refusal = target => new TypeError(`patchkit allows no connection to ${target}`);

// OMP's daemon leaves its process group, so it has to notice by itself that the check or patchkit has ended.
if (owner && Bun.isMainThread) {
	setInterval(() => {
		try {
			fs.accessSync(inUse);
			process.kill(Number(owner), 0);
		} catch {
			process.kill(process.pid, "SIGKILL");
		}
	}, 200).unref();
}

// Upstream's smoke test asks servers that OMP or its helpers have started. The file lists their ports.
Bun.serve = new Proxy(Bun.serve, {
	apply(target, self, args) {
		const server = Reflect.apply(target, self, args);
		if (inUse && server.port) fs.appendFileSync(inUse, ` ${server.port} `);
		return server;
	},
});
const isOwnServer = url =>
	inUse && url.hostname === "127.0.0.1" && fs.readFileSync(inUse, "utf8").includes(` ${url.port} `);
// OMP talks to its own helpers through sockets in the throwaway home.
const isInHome = socket => inUse && socket && path.resolve(socket).startsWith(path.dirname(inUse) + path.sep);

async function confinedFetch(input, init) {
	if (isInHome(init?.unix)) return realFetch(input, { ...init, proxy: undefined, redirect: "manual" });
	const request = input instanceof Request ? new Request(input, init) : new Request(String(input), init);
	const url = new URL(request.url);
	if (["data:", "blob:", "file:"].includes(url.protocol)) return realFetch(request.url);
	const receiver = isOwnServer(url) ? url.origin : standIn;
	if (!receiver) throw refusal(url.origin);
	const headers = new Headers(request.headers);
	headers.set("x-original-url", request.url);
	// Built anew, so that Bun's `proxy` and `unix` options and a redirect cannot lead elsewhere.
	return realFetch(receiver + url.pathname + url.search, {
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
const realConnect = net.Socket.prototype.connect;
net.Socket.prototype.connect = function (...args) {
	if (isInHome(args.flat()[0]?.path)) return realConnect.apply(this, args);
	process.nextTick(() => this.destroy(refusal("a socket")));
	return this;
};
// Before 1.4, they go through a `fetch` of Bun's own.
for (const client of Bun.semver.order(Bun.version, "1.4.0") < 0 ? [require("node:http"), require("node:https")] : []) {
	client.request = client.get = () => {
		throw refusal("a socket");
	};
}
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
