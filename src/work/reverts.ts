// Which files were put back to a content that git had already, as by `git checkout HEAD~3 -- FILE` or `git restore`.
import type { Context } from "../call/context.js";
import { withView } from "../call/view.js";
import { isRepository, readRepository } from "../git/files/disk.js";
import { presentObjects } from "../git/files/refs.js";
import { asInput, gitLines } from "../git/run.js";
import { checkoutsOf, savedCheckoutAround } from "../git/saved/checkouts.js";
import { GitObjects } from "../git/saved/objects.js";
import { blobId } from "../snapshot/content.js";
import type { Entry } from "../snapshot/entry.js";
import type { CheckoutRecord } from "../snapshot/git-record.js";
import type { Inventory } from "./inventory.js";

interface Blob {
  path: string;
  oid: string;
}

/** The paths of those among `files`, which are tracked entries of `after`. */
export async function findGitReverts(
  context: Context,
  before: Inventory,
  after: Inventory,
  files: Entry[],
): Promise<string[]> {
  let reverted: string[] = [];
  const checkouts = checkoutsOf(before);
  for (const checkout of checkouts) {
    const own = files.filter(({ path }) => savedCheckoutAround(checkouts, path) === checkout);
    if (own.length === 0) continue;
    const blobs = await withView(context, after.snapshot, async (view) => {
      const found: Blob[] = [];
      for (const file of own) {
        const staged = file.git === "clean" ? file.index?.oid : undefined;
        found.push({ path: file.path, oid: staged ?? (await blobId(view.content(file), checkout.objectFormat)) });
      }
      return found;
    });
    const known = await findKnown(context, before, checkout, blobs);
    const wasKnown = ({ path, oid }: Blob): boolean => known.has(oid) || before.entries.get(path)?.index?.oid === oid;
    reverted = reverted.concat(blobs.filter(wasKnown).map(({ path }) => path));
  }
  return reverted;
}

/** Ids that git had at the time of `before`. */
async function findKnown(
  context: Context,
  before: Inventory,
  checkout: CheckoutRecord,
  blobs: Blob[],
): Promise<Set<string>> {
  const gitDir = checkout.shared?.repository;
  if (gitDir === undefined || !isRepository(gitDir)) {
    return withView(context, before.snapshot, async (view) => {
      const [objects, known] = [new GitObjects(view, checkout), new Set<string>()];
      for (const { oid } of blobs) if (await objects.read(oid)) known.add(oid);
      return known;
    });
  }
  // A repository that stayed on disk also has what was staged or committed since, so only the history up to then counts.
  const call = { gitDir, signal: context.signal };
  const oids = blobs.map(({ oid }) => oid);
  const present = new Set(await presentObjects(call, readRepository(gitDir).partial, oids));
  const paths = blobs.flatMap(({ path, oid }) => (present.has(oid) ? path.slice(checkout.prefix.length + 1) : []));
  // Git reads one path a line.
  if (paths.length === 0 || paths.some((path) => path.includes("\n"))) return present;
  const args = ["rev-list", "--objects", "--no-object-names", "--ignore-missing", "--missing=allow-any", "--stdin"];
  const input = asInput([...[checkout.head ?? [], checkout.base ?? []].flat(), "--", ...paths]);
  return new Set(await gitLines(args, { ...call, input, env: { GIT_LITERAL_PATHSPECS: "1" }, slow: true }));
}
