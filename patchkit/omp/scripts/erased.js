// Says which of some places hold a name or a module's path that is nowhere in the file once its types are removed.

function erasedPlaces({ path, text, places }) {
	let code;
	try {
		const loader = path.endsWith("x") ? "tsx" : "ts";
		code = new Bun.Transpiler({ loader, target: "bun", trimUnusedImports: true }).transformSync(text);
	} catch {
		return [];
	}
	const lines = text.split(/\r\n|[\n\r\u2028\u2029]/);
	const words = new Set(code.match(/[\w$]+/g));
	const erased = ([line, column]) => {
		// Only plain ASCII: Bun may spell anything else differently.
		const [, name, module] = lines[line - 1].slice(column - 1).match(/^([\w$]+)(?=[ -/:-@[\]{-~\t]|$)|^["']([\w@./:-]+)["']/) ?? [];
		return name ? !words.has(name) : module ? !code.includes(`"${module}"`) : false;
	};
	return places.filter(erased).map(place => [path, ...place]);
}

console.log(JSON.stringify((await Bun.stdin.json()).flatMap(erasedPlaces)));
