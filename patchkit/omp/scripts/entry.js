// Written by patchkit, so that omp runs its patched sources. `patchkit revert` puts the published file back.
//
// This file stays `Bun.main`, as the bundle was, so workers, helper processes and /restart come through it too.
const fs = require("node:fs");
const path = require("node:path");

const release = RELEASE;
const root = path.resolve(import.meta.dir, release.root);
const source = path.join(root, release.source);
const packages = findPackages();

const escaped = text => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
const anyOf = texts => `^(?:${texts.map(escaped).join("|")})`;
const inside = folders => `${anyOf(folders.map(folder => folder + path.sep))}(?!node_modules)`;
const ownFile = new RegExp(inside(packages));
const addPlugin = setup => Bun.plugin({ name: "patchkit", setup });

// Bun asks plugins in the order of their registration.
const stale = guardAgainstChanges();
if (release.shieldedImports.length) shieldOwnImports();
embedDashboard();
loadAsBundled();

if (Bun.isMainThread) await import(source);
// A worker's first messages are lost unless its handler is there when this file first yields.
else require(source);

/** The folders of OMP and of its sibling packages, wherever the package manager has put them. */
function findPackages() {
	const folders = new Set([root]);
	for (const folder of folders) {
		const { dependencies = {} } = JSON.parse(fs.readFileSync(path.join(folder, "package.json"), "utf8"));
		for (const name of Object.keys(dependencies).filter(name => name.startsWith("@oh-my-pi/"))) {
			for (let above = folder, below; above !== below; [above, below] = [path.dirname(above), above]) {
				const candidate = path.join(above, "node_modules", name);
				if (!fs.existsSync(path.join(candidate, "package.json"))) continue;
				folders.add(fs.realpathSync.native(candidate));
				break;
			}
		}
	}
	return [...folders];
}

/** Give the sources the meaning that they had in the bundle. Bun would compile them by the current project's settings. */
function loadAsBundled() {
	const rewrites = new Map(release.rewrites.map(([file, ...texts]) => [path.join(root, file), texts]));
	rewrites.set(source, ["import.meta.main", "Bun.isMainThread"]);
	const probe = URL.createObjectURL(new File(["export default new (class { field; })();"], "probe.ts"));
	const definesFields = "field" in require(probe).default;
	const tsconfig = { compilerOptions: { useDefineForClassFields: true } };
	// Declarations are imported as text.
	const affected = definesFields ? "\\.tsx$" : "(?<!\\.d)\\.tsx?$";
	const filter = new RegExp(`${anyOf([...rewrites.keys()])}$|${ownFile.source}.*${affected}`);
	addPlugin(build =>
		build.onLoad({ filter }, ({ path: file }) => {
			stale.refuse(file);
			const loader = path.extname(file).slice(1);
			// Before 1.5, Bun does not run what a plugin gives it unless that looks like a module.
			let contents = `${fs.readFileSync(file, "utf8")}\nexport {};`;
			if (rewrites.has(file)) contents = contents.replaceAll(...rewrites.get(file));
			if (loader === "tsx") contents = `/** @jsxRuntime automatic */${contents}`;
			if (definesFields || !/\bclass\s[^;]*\{/.test(contents)) return { contents, loader };
			const options = { loader, tsconfig, target: "bun", autoImportJSX: true, trimUnusedImports: true };
			return { contents: new Bun.Transpiler(options).transformSync(contents), loader: "js" };
		}),
	);
}

/** Hand the published dashboard over as the bundle does. Without it, `omp stats` deletes it and tries to build one. */
function embedDashboard() {
	const filter = new RegExp(`${ownFile.source}src[\\\\/]embedded-client\\.generated\\.txt$`);
	addPlugin(build =>
		build.onLoad({ filter }, ({ path: file }) => {
			stale.refuse(file);
			const archive = Bun.gzipSync(tarOf(path.join(file, "../../dist/client")), { level: 0 });
			return { exports: { default: Buffer.from(archive).toString("base64") }, loader: "object" };
		}),
	);
}

/** Bun's own archives are asynchronous, and `require` cannot wait. */
function tarOf(folder) {
	const names = fs.existsSync(folder) ? [...new Bun.Glob("**").scanSync(folder)].sort() : [];
	const blocks = names.flatMap(name => {
		const data = fs.readFileSync(path.join(folder, name));
		const header = Buffer.alloc(512);
		header.write(name.replaceAll(path.sep, "/"), 0, 100);
		header.write("0000644", 100);
		header.write(data.length.toString(8).padStart(11, "0"), 124);
		header.write("        0", 148);
		header.write(`${header.reduce((sum, byte) => sum + byte).toString(8).padStart(6, "0")}\0`, 148);
		return [header, data, Buffer.alloc(-data.length & 511)];
	});
	return Buffer.concat([...blocks, Buffer.alloc(1024)]);
}

function orNothing(attempt) {
	try {
		return attempt();
	} catch {}
}

/** OMP redirects these imports to shims for old extensions, and would catch its own. */
function shieldOwnImports() {
	const files = new Map(release.shieldedImports.map(name => [name, orNothing(() => Bun.resolveSync(name, root))]));
	addPlugin(build =>
		build.onResolve({ filter: new RegExp(`${anyOf([...files.keys()])}$`) }, ({ path: name, importer }) =>
			ownFile.test(importer) && files.get(name) ? { path: files.get(name) } : undefined,
		),
	);
}

/**
 * Modules are loaded on first use, perhaps after an update or after patchkit has changed them. Refuse those that are
 * no longer as they were at the start. What is loaded already, or unchanged, goes on working.
 */
function guardAgainstChanges() {
	const started = Date.now();
	const stat = file => orNothing(() => fs.statSync(file, { throwIfNoEntry: false }));
	const identity = folder => {
		const found = stat(path.join(folder, "package.json"));
		return found && `${found.ino} ${found.mtimeMs}`;
	};
	const atStart = new Map(packages.map(folder => [folder, identity(folder)]));
	const advice =
		"OMP was updated or patched while this session was running, so it needs a restart. " +
		"The conversation is saved: quit, then run `omp --continue`.";
	const filters = new Map();
	let refused = false;
	let timer;

	function refusal() {
		// OMP swallows some errors, and its screen hides others.
		if (!refused && Bun.isMainThread) process.once("exit", () => console.error(advice));
		refused = true;
		return new Error(advice);
	}

	/** A new hard link elsewhere touches a file too, but not its folder. */
	function replacedFiles(folder) {
		const touched = file => stat(file)?.ctimeMs > started;
		const folderTouched = touched(folder);
		return fs.readdirSync(folder, { withFileTypes: true }).flatMap(entry => {
			const file = path.join(folder, entry.name);
			if (!entry.isDirectory()) return folderTouched && touched(file) ? [file] : [];
			return entry.name === "node_modules" || entry.name === release.staging ? [] : replacedFiles(file);
		});
	}

	function changedPattern(folder) {
		const files = identity(folder) === atStart.get(folder) && orNothing(() => replacedFiles(folder));
		if (!files || files.length > 500) return inside([folder]);
		return files.length ? `${anyOf(files)}$` : undefined;
	}

	function look() {
		for (const folder of packages) {
			// A change may have begun just before this session, or too soon after it for the file system's clock.
			const isQuiet = stat(folder)?.ctimeMs <= started && !stat(path.join(folder, release.staging));
			if (identity(folder) === atStart.get(folder) && isQuiet) continue;
			const pattern = changedPattern(folder);
			if (!pattern || filters.has(pattern)) continue;
			if (!filters.size) explainMissingModules();
			filters.set(pattern, new RegExp(pattern));
			addPlugin(build =>
				build.onLoad({ filter: filters.get(pattern) }, () => {
					throw refusal();
				}),
			);
		}
		// patchkit goes on replacing files, deeper than we watch, for as long as its staging folder is there.
		clearTimeout(timer);
		if (packages.some(folder => stat(path.join(folder, release.staging)))) timer = setTimeout(look, 200).unref();
	}

	function explainMissingModules() {
		let resolving = false;
		addPlugin(build =>
			build.onResolve({ filter: /./ }, ({ path: name, importer }) => {
				if (resolving || !ownFile.test(importer) || !/^(\.|@oh-my-pi\/)/.test(name)) return;
				resolving = true;
				const found = orNothing(() => Bun.resolveSync(name, path.dirname(importer)));
				resolving = false;
				if (!found) throw refusal();
			}),
		);
	}

	/** Threads and helper processes start from this file, which may by now be another release's. */
	function refuseHelper(command) {
		const isHelper = [command].flat().some(word => `${word}`.startsWith("__omp_worker_"));
		if (isHelper && identity(root) !== atStart.get(root)) throw refusal();
	}
	globalThis.Worker = new Proxy(Worker, {
		construct(target, args, newTarget) {
			refuseHelper(args[1]?.argv);
			return Reflect.construct(target, args, newTarget);
		},
	});
	Bun.spawn = new Proxy(Bun.spawn, {
		apply(target, self, args) {
			refuseHelper(args[0]?.cmd ?? args[0]);
			return Reflect.apply(target, self, args);
		},
	});

	try {
		// A package's own folder shows patchkit at work, and the one above it a package manager.
		for (const folder of new Set([...packages, ...packages.map(path.dirname)])) {
			fs.watch(folder, { persistent: false }, look).on("error", look);
		}
	} catch {
		setInterval(look, 1000).unref(); // The system has no watches left.
	}
	return {
		refuse(file) {
			if (filters.values().some(filter => filter.test(file))) throw refusal();
		},
	};
}
