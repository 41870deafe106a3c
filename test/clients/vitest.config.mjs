// The plugin in the real clients: npm run test:clients. Only npm sees the user's environment, to reach the registry.
export default { test: { include: ["test/clients/*.clients.ts"], testTimeout: 900_000, hookTimeout: 900_000 } };
