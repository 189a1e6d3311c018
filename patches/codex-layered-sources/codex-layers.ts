/** All three layers of Codex's sources, for releases that read only citations (patch `codex-layered-sources`). */
import type { SearchSource } from "../types";
import { actionSources, type OutputItem } from "./codex-action-sources";

/** Never part of an address in prose: spaces, quotes, and the punctuation of Chinese and Japanese text. */
const DELIMITER =
	/[\s<>"`\u2014\u2018-\u201f\u2026\u3001\u3002\u3008-\u3011\u3014-\u301f\uff01\uff08\uff09\uff0c\uff1a\uff1b\uff1f]/;
const TRAILING_PUNCTUATION = ".,;:!?'*";
const OPENING = "([{";
const CLOSING = ")]}";

interface Link extends SearchSource {
	start: number;
	end: number;
}

/** Where the address that begins at `start` ends: at a delimiter, or at a bracket that it did not open. */
function addressEnd(text: string, start: number, delimiter: RegExp): number {
	const depths = [0, 0, 0];
	for (let index = start; index < text.length; index++) {
		const character = text[index];
		if (delimiter.test(character)) return index;
		if (OPENING.includes(character)) depths[OPENING.indexOf(character)]++;
		else if (CLOSING.includes(character) && --depths[CLOSING.indexOf(character)] < 0) return index;
	}
	return text.length;
}

/** `[title](address)`, also with `<address>` or a "tooltip". */
function markdownLinks(text: string): Link[] {
	const links: Link[] = [];
	const opened: number[] = [];
	const marks = /\[|\](\(\s*<?(?=https?:\/\/))?/gi;
	const closing = />?(?:\s+(?:"[^"\n]*"|'[^'\n]*'))?\s*\)/y;
	for (let mark = marks.exec(text); mark; mark = marks.exec(text)) {
		if (mark[0] === "[") {
			opened.push(mark.index);
			continue;
		}
		const start = opened.pop();
		if (start === undefined || !mark[1]) continue;
		const end = addressEnd(text, marks.lastIndex, /[\s<>]/);
		const url = text.slice(marks.lastIndex, end);
		marks.lastIndex = closing.lastIndex = end;
		if (!closing.test(text)) continue;
		links.push({ title: text.slice(start + 1, mark.index).trim() || url, url, start, end: closing.lastIndex });
	}
	return links;
}

function bareAddresses(text: string): SearchSource[] {
	const sources: SearchSource[] = [];
	const scheme = /https?:\/\//gi;
	for (let match = scheme.exec(text); match; match = scheme.exec(text)) {
		let end = addressEnd(text, match.index, DELIMITER);
		scheme.lastIndex = end;
		while (TRAILING_PUNCTUATION.includes(text[end - 1])) end--;
		const url = text.slice(match.index, end);
		sources.push({ title: url, url });
	}
	return sources;
}

/** The answer's markdown links, then the addresses in the prose between them. */
function textSources(answer: string): SearchSource[] {
	const links = markdownLinks(answer);
	const prose = links.map((link, index) => answer.slice(links[index - 1]?.end ?? 0, link.start));
	prose.push(answer.slice(links.at(-1)?.end ?? 0));
	const sources = [...links.map(({ title, url }) => ({ title, url })), ...prose.flatMap(bareAddresses)];
	return sources.filter(({ url }) => URL.canParse(url));
}

/** The first layer that is not empty, in first-seen order and without repeats. */
export function layeredSources(citations: SearchSource[], answer: string, items: OutputItem[]): SearchSource[] {
	if (citations.length > 0) return citations;
	const inText = textSources(answer);
	const byUrl = new Map<string, SearchSource>();
	for (const source of inText.length > 0 ? inText : actionSources(items)) {
		if (!byUrl.has(source.url)) byUrl.set(source.url, source);
	}
	return [...byUrl.values()];
}
