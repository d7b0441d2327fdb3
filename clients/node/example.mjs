// Start several copies, with PGBATON_DB set. One at a time does the work.
import { setTimeout as sleep } from "node:timers/promises";
import { Node } from "pgbaton";

const node = await Node.start();
for (const name of ["SIGINT", "SIGTERM"]) process.once(name, () => node.close());

await node.runWhenLeader("billing", async ({ epoch, signal }) => {
  while (!signal.aborted) {
    console.log(`billing in epoch ${epoch}`);
    await sleep(1000, null, { signal });
  }
});
