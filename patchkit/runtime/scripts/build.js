// Builds the bundle of an installed OMP into a scratch folder, as the release's recipe says.
import path from "node:path";
import { followRecipe, refusals, refuse } from "./recipe.js";
import { problemsOf } from "./report.js";

const { root, version, packageDir, outDir, payloads } = await Bun.stdin.json();
let problems = [];
// What the recipe does once the sources have failed to build says nothing about the recipe.
let refusalsBeforeFailure = Infinity;

/** From 16.0.6 to 17.2.6, a tool's parameters must reach the model in the order written. ArkType would sort them. */
function keepPropertyOrder(source) {
	const unsorted = '["predicate", "required", "optional"]';
	for (const [sorted, kept] of [
		['if (kind === "predicate")', `if (${unsorted}.includes(kind))`],
		['l.kind === "predicate" && r.kind === "predicate"', `l.kind === r.kind && ${unsorted}.includes(l.kind)`],
	]) {
		source = source.includes(sorted) ? source.replace(sorted, kept) : refuse("upstream patches this @ark/schema");
	}
	return source;
}

/** Supplies what upstream's monorepo has and an install lacks. */
const monorepo = {
	name: "patchkit",
	setup(build) {
		for (const [filter, contents] of [
			[/[\\/]embedded-client\.generated\.txt$/, payloads.dashboard],
			[/[\\/]docs-index\.generated\.txt$/, payloads.docs],
		]) {
			if (contents) build.onLoad({ filter }, () => ({ contents, loader: "text" }));
		}
		// Upstream has patched two bundled dependencies in its monorepo, and ships neither patch.
		build.onLoad({ filter: /[\\/]@ark[\\/]schema[\\/]out[\\/]constraint\.js$/ }, async ({ path: file }) => ({
			contents: keepPropertyOrder(await Bun.file(file).text()),
		}));
		if (Bun.semver.satisfies(version, ">=15.12.4 <16.0.8")) {
			build.onResolve({ filter: /^beautiful-mermaid$/ }, () => refuse("it bundles a patched beautiful-mermaid"));
		}
		// Some releases import chalk without depending on it. Their own port of it serves.
		if (!require(path.join(root, "package.json")).dependencies?.chalk) {
			build.onResolve({ filter: /^chalk$/ }, ({ importer }) =>
				importer.startsWith(path.join(root, "src"))
					? { path: Bun.resolveSync("@oh-my-pi/pi-utils/chalk", root) }
					: undefined,
			);
		}
	},
};

async function build(options) {
	// Bun would otherwise obey any tsconfig.json above the install, such as one in the user's home folder.
	const tsconfig = path.join(packageDir, "tsconfig.json");
	await Bun.write(tsconfig, "{}");
	const result = await Bun.build({
		...options,
		tsconfig,
		entrypoints: options.entrypoints.map(entry => path.join(root, entry)),
		plugins: [monorepo, ...(options.plugins ?? [])],
		throw: false,
	});
	if (result.success) return result;
	refusalsBeforeFailure = refusals.length;
	problems = result.logs.filter(log => log.level === "error").flatMap(log => problemsOf(log));
	throw new Error("The sources do not build.");
}

function failed(error) {
	refusals.push(`it fails: ${error.message}`);
}

async function writeOutputs(outputs) {
	for (const [name, content] of outputs) await Bun.write(path.join(outDir, name), await content.arrayBuffer());
}

process.on("unhandledRejection", failed);
// Not awaited: Bun announces `beforeExit`, which `followRecipe` waits for, only once this module has been evaluated.
followRecipe(packageDir, payloads.docs, build)
	.then(writeOutputs)
	.catch(failed)
	.then(() => console.log(JSON.stringify({ refusals: refusals.slice(0, refusalsBeforeFailure), problems })));
