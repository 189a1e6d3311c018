// Follows a release's own build script in an imitation of upstream's monorepo.
//
// Run for real, that script deletes the bundle and then fails. Here it gets no real file system and no real
// processes, only the few calls below. Rewording it changes nothing; anything else that it does is refused by name.
import path from "node:path";
import url from "node:url";
import { parseArgs } from "node:util";
import vm from "node:vm";

// These fill or empty a placeholder file, which the build serves from the published bundle instead.
const PAYLOAD_COMMANDS = [
	/^bun --cwd[= ]\.\.\/stats (run )?(gen:stats(:reset)?|scripts\/generate-client-bundle\.ts --(generate|reset))$/,
	/^bun (run )?gen:docs(:reset)?$/,
];
const OPTIONS = ["entrypoints", "outdir", "target", "external", "define", "minify", "plugins", "throw"];
const DEFINES = ["process.env.PI_BUNDLED", "process.env.PI_DOCS_EMBED"];
const PLUGIN_MODULES = ["./legacy-pi-virtual-module", "./json-parse-plugin"];
const PLUGINS = ["omp:legacy-pi-modules", "omp-json-parse-embed"];

/** Everything refused so far. Kept here because the script may catch what is thrown at it. */
export const refusals = [];

export function refuse(what) {
	refusals.push(what);
	throw new Error(what);
}

function requireKnown(kind, names, known) {
	for (const name of names) if (!known.includes(name)) refuse(`it uses the unknown ${kind} ${name}`);
}

/** An object whose missing members are refused, not undefined. */
function only(name, members) {
	const get = (_target, key) =>
		key in members || typeof key === "symbol" || key === "then" ? members[key] : refuse(`it uses ${name}.${key}`);
	return new Proxy(members, { get, set: (_target, key) => refuse(`it sets ${name}.${String(key)}`) });
}

/** Releases before 16.4.4 call `bun build`, not `Bun.build`. */
function optionsOfCommand(args) {
	const flag = { type: "boolean" };
	const text = { type: "string" };
	const list = { type: "string", multiple: true, default: [] };
	const flags = ["minify", "minify-whitespace", "minify-syntax", "minify-identifiers", "keep-names"];
	const options = { target: text, outdir: text, external: list, define: list };
	for (const name of flags) options[name] = flag;
	const { values, positionals } = parseArgs({ args, options, allowPositionals: true });
	const minifies = part => Boolean(values.minify || values[`minify-${part}`]);
	return {
		entrypoints: positionals,
		outdir: values.outdir,
		target: values.target,
		external: values.external,
		define: Object.fromEntries(values.define.map(pair => pair.split(/=(.*)/s, 2))),
		minify: {
			whitespace: minifies("whitespace"),
			syntax: minifies("syntax"),
			identifiers: minifies("identifiers"),
			keepNames: Boolean(values["keep-names"]),
		},
	};
}

/**
 * Run `scripts/bundle-dist.ts` of `packageDir`, and return what it writes, by name in `dist/`.
 * `build` does the bundling, and `docs` is the published docs payload.
 */
export async function followRecipe(packageDir, docs, build) {
	const script = path.join(packageDir, "scripts", "bundle-dist.ts");
	const dist = path.join(packageDir, "dist");
	const written = new Map();

	function nameInDist(file) {
		const absolute = path.resolve(packageDir, file);
		return path.dirname(absolute) === dist ? path.basename(absolute) : refuse(`it touches ${path.basename(file)}`);
	}
	const read = file => written.get(nameInDist(file)) ?? refuse(`it reads ${path.basename(file)}`);
	const write = async (file, data) => void written.set(nameInDist(file), new Blob([data]));

	async function bundle(options) {
		requireKnown("build option", Object.keys(options), OPTIONS);
		requireKnown("define", Object.keys(options.define ?? {}), DEFINES);
		requireKnown("plugin", options.plugins?.map(plugin => plugin.name) ?? [], PLUGINS);
		const entrypoints = options.entrypoints.map(entry => path.relative(packageDir, path.resolve(packageDir, entry)));
		requireKnown("entry point", entrypoints, [path.join("src", "cli.ts")]);
		const { outdir, ...inMemory } = options;
		const result = await build({ ...inMemory, entrypoints });
		for (const output of result.outputs) written.set(nameInDist(path.join(outdir, output.path)), output);
		return result;
	}

	async function run(command) {
		const line = command.join(" ");
		if (line.startsWith("bun build ")) await bundle(optionsOfCommand(command.slice(2)));
		else if (!PAYLOAD_COMMANDS.some(known => known.test(line))) refuse(`it runs \`${line}\``);
		return 0;
	}

	function shell(strings, ...values) {
		const done = run(String.raw(strings, ...values).trim().split(/\s+/)).then(exitCode => ({ exitCode }));
		return Object.assign(done, { cwd: () => done, quiet: () => done, nothrow: () => done });
	}

	// Some releases make sure that this one is filled in.
	const shippedDocs = path.join(packageDir, "src", "internal-urls", "docs-index.generated.txt");
	const bun = only("Bun", {
		build: bundle,
		spawn: command => only("a process", { exited: run(command.cmd ?? command) }),
		$: shell,
		file: file => (file === shippedDocs ? new Blob([docs]) : read(file)),
		write,
		nanoseconds: Bun.nanoseconds,
	});
	const files = {
		readdir: async folder => (path.resolve(packageDir, folder) === dist ? [...written.keys()] : read(folder)),
		rm: async file => (path.resolve(packageDir, file) === dist ? written.clear() : written.delete(nameInDist(file))),
		stat: async file => ({ size: read(file).size }),
		readFile: async (file, encoding) => (encoding ? read(file).text() : Buffer.from(await read(file).arrayBuffer())),
		writeFile: write,
		mkdir: async () => {},
		chmod: async () => {},
	};
	const modules = {
		bun,
		path,
		url,
		"fs/promises": only("fs", files),
		"@oh-my-pi/pi-utils": { isEnoent: () => false },
		"@oh-my-pi/pi-utils/fs-error": { isEnoent: () => false },
		"./generate-docs-index": {
			buildDocsIndexPayload: async () => only("docs", { payload: docs ?? refuse("its docs are not found") }),
			assertDocsIndexFresh() {},
		},
	};

	const silent = new Proxy({}, { get: () => () => true });
	const context = vm.createContext({
		Bun: bun,
		process: only("process", { stdout: silent, stderr: silent, argv: ["bun", script], env: only("process.env", {}) }),
		console: silent,
		performance,
		URL,
	});

	async function link(specifier) {
		const name = specifier.replace(/^node:|\.[jt]s$/g, "");
		const exports = PLUGIN_MODULES.includes(name)
			? await import(path.join(packageDir, "scripts", `${name}.ts`))
			: (modules[name] ?? refuse(`it imports ${specifier}`));
		const all = Object.entries({ default: exports, ...exports });
		const fill = () => all.forEach(([key, value]) => module.setExport(key, value));
		const module = new vm.SyntheticModule(all.map(([key]) => key), fill, { context });
		return module;
	}

	const transpiler = new Bun.Transpiler({ loader: "ts", target: "bun", trimUnusedImports: true });
	const dir = path.dirname(script);
	const meta = { dir, dirname: dir, path: script, url: url.pathToFileURL(script).href, main: true };
	const recipe = new vm.SourceTextModule(transpiler.transformSync(await Bun.file(script).text()), {
		context,
		initializeImportMeta: target => Object.assign(target, meta),
	});
	await recipe.link(link);
	await recipe.evaluate();
	// The script need not await its own work. Without the timer, Bun 1.3 would exit here.
	await new Promise(resolve => process.once("beforeExit", () => setTimeout(resolve)));
	if (!written.has("cli.js")) refuse("it does not write dist/cli.js");
	return written;
}
