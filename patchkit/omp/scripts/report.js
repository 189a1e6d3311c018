// How our scripts word what Bun's parser and bundler report.

/** Flatten what Bun throws or logs into `{file, line, message}` objects. */
export function problemsOf(error, file = null) {
	if (error instanceof AggregateError) return error.errors.flatMap(inner => problemsOf(inner, file));
	const line = error.position?.line > 0 ? error.position.line : null;
	return [{ file: file ?? error.position?.file ?? null, line, message: error.message }];
}
