// Parses files, and resolves their relative imports. Runs none of them.
import path from "node:path";
import { problemsOf } from "./report.js";

const { files, resolveImports } = await Bun.stdin.json();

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
	const transpiler = new Bun.Transpiler({ loader, target: "bun", trimUnusedImports: true });
	let imports;
	try {
		imports = transpiler.scan(text).imports.map(entry => entry.path);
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
