// An OMP extension that refuses every tool call.
export default function (omp) {
	omp.on("tool_call", () => ({ block: true, reason: "No tool may be used here. Answer in text." }));
}
