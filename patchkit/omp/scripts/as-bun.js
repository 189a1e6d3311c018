// Preloaded where a compiled omp serves as Bun. The BUN_BE_BUN that made it one must go no further: any other program
// compiled by Bun would turn into Bun too, `omp` included. The `bun` script beside this file sets it for OMP's helpers.
process.execPath = process.argv[0] = `${__dirname}/bun`;

// There are three copies of the environment: JavaScript's,
delete process.env.BUN_BE_BUN;

// the one that Bun gives a child by default,
for (const name of ["spawn", "spawnSync"]) {
	const spawn = Bun[name];
	const withEnvironment = options => ({ ...options, env: options?.env ?? process.env });
	Bun[name] = (first, options) =>
		Array.isArray(first) ? spawn(first, withEnvironment(options)) : spawn(withEnvironment(first));
}

// and the C library's, which OMP's native shell reads.
if (Bun.isMainThread) {
	const { dlopen } = require("bun:ffi");
	// musl answers to glibc's name as well.
	const library = process.platform === "darwin" ? "libSystem.B.dylib" : "libc.so.6";
	dlopen(library, { unsetenv: { args: ["ptr"], returns: "i32" } }).symbols.unsetenv(Buffer.from("BUN_BE_BUN\0"));
}

// A worker has globals of its own, and inherits no preload.
globalThis.Worker = new Proxy(Worker, {
	construct(target, [entry, options], newTarget) {
		const preload = [__filename, ...[options?.preload ?? []].flat()];
		return Reflect.construct(target, [entry, { ...options, preload }], newTarget);
	},
});
