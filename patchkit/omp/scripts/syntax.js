// Parses files, and resolves their relative imports. Runs none of them.
import path from "node:path";

const { files, resolveImports } = await Bun.stdin.json();

// One for each loader: a transpiler's memory is not given back.
const transpilers = {};

function problemsOf(error, file) {
	if (error instanceof AggregateError) return error.errors.flatMap(inner => problemsOf(inner, file));
	return [{ file, line: error.position?.line > 0 ? error.position.line : null, message: error.message }];
}

function lineOf(text, needle) {
	const at = text.indexOf(needle);
	return at < 0 ? null : text.slice(0, at).split("\n").length;
}

function resolves(specifier, file) {
	try {
		return Boolean(Bun.resolveSync(specifier, path.dirname(file)));
	} catch {
		return false;
	}
}

async function check({ file, loader }) {
	const text = await Bun.file(file).text();
	// Without its type-only imports, which may name files that exist only as declarations.
	transpilers[loader] ??= new Bun.Transpiler({ loader, target: "bun", trimUnusedImports: true });
	let imports;
	try {
		imports = transpilers[loader].scan(text).imports.map(entry => entry.path);
	} catch (error) {
		return problemsOf(error, file);
	}
	return imports
		.filter(specifier => resolveImports && specifier.startsWith(".") && !resolves(specifier, file))
		.map(specifier => ({ file, line: lineOf(text, specifier), message: `Could not resolve: "${specifier}"` }));
}

const problems = [];
for (const entry of files) problems.push(...(await check(entry)));
console.log(JSON.stringify(problems));
