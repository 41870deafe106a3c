// Which files in a Python environment came with it, or with a package.
import { posix } from "node:path";
import type { Entry } from "../../snapshot/entry.js";
import { decodeName, parentOf } from "../../system/names.js";
import { eachPaced } from "../../system/threads/pace.js";
import { type Evidence, PAUSE } from "./evidence.js";

/** What venv, virtualenv and uv put there themselves. Python 3.14 adds a name that begins with a pi. */
const MADE_WITH_IT =
  /^(pyvenv\.cfg|\.gitignore|CACHEDIR\.TAG|lib64|bin\/(python|pypy|pydoc|\ud835\udf0bthon)[\w.]*|lib\/[^/]+\/site-packages\/(_virtualenv\.(py|pth)|[\w.-]+\.virtualenv))$/;
const ACTIVATION = /^bin\/(de)?activate(\.\w+|_this\.py)?$/i;
/** A path, quoted if it holds a comma; its hash; its size. */
const RECORD_LINE = /^(?:"(.*)"|(.*)),sha256=([\w=-]+),(\d*)\r?$/;
const QUICK_TO_HASH = 256 << 10;

export interface Environment {
  /** Its pyvenv.cfg. */
  config: Entry;
  files: Entry[];
}

export async function addPythonFiles(evidence: Evidence, environment: Environment, found: Set<Entry>): Promise<void> {
  const files = new Map<string, Entry>();
  await eachPaced(environment.files, (file) => files.set(file.path, file));
  await addMadeWithIt(environment, found);
  const unsettled = new Map<Entry, string>();
  for (const record of environment.files.filter(({ path }) => path.endsWith(".dist-info/RECORD"))) {
    const bytes = await evidence.read(record);
    if (!bytes) continue;
    found.add(record);
    const packages = parentOf(parentOf(record.path));
    await eachPaced(decodeName(bytes).split("\n"), (line) => {
      const [, quoted, name = quoted?.replaceAll('""', '"'), hash, size] = RECORD_LINE.exec(line) ?? [];
      const file = name ? (files.get(`${packages}/${name}`) ?? files.get(posix.join(packages, name))) : undefined;
      if (file?.type !== "file" || !hash || (size && Number(size) !== file.size)) return;
      // Debian's wheels have it in hex.
      const listed = hash.length === 64 ? hash : Buffer.from(hash, "base64url").toString("hex");
      if (file.sha256 === undefined && !(size && predates(file, record))) unsettled.set(file, listed);
      else if ((file.sha256 ?? listed) === listed) found.add(file);
    });
  }
  const hashes = unsettled.size > 0 ? await evidence.hash([...unsettled.keys()]) : [];
  for (const [at, [file, listed]] of [...unsettled].entries()) if (hashes?.[at] === listed) found.add(file);
}

/** On disk, a file that is older than its RECORD need not be read. A ctime also moves when uv links a file once more. */
function predates(file: Entry, record: Entry): boolean {
  return file.mtime < record.mtime && (file.ctime <= record.ctime || file.size > QUICK_TO_HASH);
}

/** venv installs pip between its first files and the activation scripts, which it then writes in one go. */
async function addMadeWithIt({ config, files }: Environment, found: Set<Entry>): Promise<void> {
  const start = parentOf(config.path).length + 1;
  const [first, scripts]: [Entry[], Entry[]] = [[], []];
  await eachPaced(files, (file) => {
    const name = file.path.slice(start);
    if (MADE_WITH_IT.test(name)) first.push(file);
    else if (ACTIVATION.test(name)) scripts.push(file);
    else if (name === ".lock" && file.size === 0) found.add(file);
  });
  const made = Math.min(config.mtime, ...first.filter(({ type }) => type === "symlink").map(({ mtime }) => mtime));
  const [oldest = made, next] = scripts.flatMap(({ mtime }) => (mtime >= made ? mtime : [])).sort((a, b) => a - b);
  const scripted = next !== undefined && next <= oldest + PAUSE ? oldest : made;
  for (const file of first) if (file.mtime <= (file === config ? made : scripted) + PAUSE) found.add(file);
  for (const file of scripts) if (file.mtime <= scripted + PAUSE) found.add(file);
}
