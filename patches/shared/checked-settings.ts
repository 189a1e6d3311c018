/** Reads a table of settings. OMP checks little in config.yml, and a mistyped limit must not pass for no limit. */
import type { Settings } from "../../../config/settings";
import type { SearchResponse } from "../types";
import { parseDomain } from "./domains";
import { storedSettings } from "./stored-settings";

/** An entry of OMP's settings schema, with the bounds that it has no place for. */
export type Declaration =
	| { type: "boolean"; default: boolean }
	| { type: "enum"; default: string; values: readonly string[] }
	| { type: "number"; default: number; min: number; max: number }
	| { type: "number"; default: number; choices: readonly number[] }
	| ListDeclaration;

export interface ListDeclaration {
	type: "array";
	/** What an entry is: a domain, a domain with an optional path, any text, or one of these words. */
	of: "domain" | "site" | "text" | readonly string[];
	most?: number;
}

export type Values<Table extends Record<string, Declaration>> = {
	[Id in keyof Table]: Table[Id] extends { values: readonly (infer Choice)[] }
		? Choice
		: { boolean: boolean; enum: string; number: number; array: string[] }[Table[Id]["type"]];
};

export interface SearchResult {
	content: Array<{ type: "text"; text: string }>;
	details: { response: SearchResponse; error?: string };
}

/** A search that is not carried out. The message is for the model and the user alike. */
export class Refusal extends Error {
	static invalid(name: string, value: unknown, wanted: string): Refusal {
		return new Refusal(`Invalid ${name}: ${JSON.stringify(value)?.slice(0, 200)}. Expected ${wanted}.`);
	}

	/** Turns a refusal into a failed search, shaped as OMP's own. Any other error is thrown on. */
	static toResult(error: unknown): SearchResult {
		if (!(error instanceof Refusal)) throw error;
		return {
			content: [{ type: "text", text: `Error: ${error.message}` }],
			details: { response: { provider: "none", sources: [] }, error: error.message },
		};
	}
}

/** Refuses all the bad values at once. `scope` is a session's own settings, which may be another project's. */
export async function readSettings<Table extends Record<string, Declaration>>(
	table: Table,
	scope?: Settings,
): Promise<Values<Table>> {
	const stored = await storedSettings(scope);
	const values: Record<string, unknown> = {};
	const faults: string[] = [];
	for (const [id, declared] of Object.entries(table)) {
		try {
			values[id] = check(`setting ${id}`, stored(id), declared);
		} catch (error) {
			if (!(error instanceof Refusal)) throw error;
			faults.push(error.message);
		}
	}
	if (faults.length > 0) throw new Refusal(faults.join(" "));
	return values as Values<Table>;
}

function check(name: string, stored: unknown, declared: Declaration): unknown {
	if (declared.type === "array") return checkList(name, stored, declared);
	// YAML reads a key without a value as null.
	const value = stored ?? declared.default;
	if ("min" in declared) {
		if (Number.isInteger(value) && Number(value) >= declared.min && Number(value) <= declared.max) return value;
		throw Refusal.invalid(name, value, `a whole number from ${declared.min} to ${declared.max}`);
	}
	const choices: readonly unknown[] =
		declared.type === "boolean" ? [true, false] : declared.type === "enum" ? declared.values : declared.choices;
	if (choices.includes(value)) return value;
	throw Refusal.invalid(name, value, `one of ${choices.join(", ")}`);
}

/** Returns the entries without blanks and repeats. */
export function checkList(name: string, stored: unknown, { of, most }: ListDeclaration): string[] {
	const list = stored ?? [];
	if (!Array.isArray(list)) throw Refusal.invalid(name, list, "a list");
	const entries = new Set<string>();
	for (const entry of list) {
		if (typeof (entry ?? "") !== "string") throw Refusal.invalid(name, entry, "text in each entry");
		if (entry?.trim()) entries.add(checkEntry(name, entry.trim(), of));
	}
	if (most && entries.size > most) {
		throw new Refusal(`Invalid ${name}: ${entries.size} entries. Expected at most ${most}.`);
	}
	return [...entries];
}

function checkEntry(name: string, entry: string, of: ListDeclaration["of"]): string {
	if (of === "text") return entry;
	if (typeof of !== "string") {
		if (of.includes(entry)) return entry;
		throw Refusal.invalid(name, entry, `one of ${of.join(", ")}`);
	}
	const parsed = parseDomain(entry);
	if (parsed && (of === "site" || !parsed.path)) return parsed.domain + parsed.path;
	throw Refusal.invalid(name, entry, `a domain such as example.com${of === "site" ? " or example.com/blog" : ""}`);
}
