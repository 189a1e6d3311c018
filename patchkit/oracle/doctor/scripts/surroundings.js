// Prints the variables and folders that OMP would have if it were started here. The argument is the pi-utils package.
// This alone runs in the user's own home, so it loads two modules that only read. The package's index opens a log.
const sources = `${process.argv[2]}/src`;
await import(`${sources}/env.ts`);
const dirs = await import(`${sources}/dirs.ts`);

const databases = { "agent.db": dirs.getAgentDbPath(), "models.db": dirs.getModelDbPath() };
console.log(JSON.stringify({ env: process.env, folder: dirs.getAgentDir(), databases }));
