// A stand-in for xum: its config, its branch map, its three policies, and the order in which it calls its service.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";

/** `repo` is its one project. Set `service` before use. Every change goes through `config.json`, as in xum. */
export function createXum(home, repo, env = process.env) {
  const [configFile, mapFile] = [join(home, "config.json"), join(repo, ".git/mux-workspace-branches.json")];
  const read = (file) => (existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : {});
  const workspaces = () => read(configFile).projects?.[0][1].workspaces ?? [];
  const save = (list) => writeFileSync(configFile, JSON.stringify({ projects: [[repo, { workspaces: list }]] }));
  const git = (...args) => execFileSync("git", ["-C", repo, ...args], { env });
  /** Two events in one millisecond must still have an order. */
  let clock = 0;
  function now() {
    clock = Math.max(clock + 1, Date.now());
    return new Date(clock).toISOString();
  }
  mkdirSync(home, { recursive: true });

  const xum = {
    home,
    policy: "keep",
    service: undefined,
    shown: [],
    show: (id, text) => xum.shown.push(`${id} ${text}`),
    stopProcesses() {},

    findEntry: (id) => workspaces().find((entry) => entry.id === id),
    editEntry: (id, change) => save(workspaces().map((entry) => (entry.id === id ? { ...entry, ...change } : entry))),
    dropEntry: (id) => save(workspaces().filter((entry) => entry.id !== id)),
    metadata: (id) => ({
      id,
      name: xum.findEntry(id)?.name,
      projectName: "repo",
      projectPath: repo,
      runtimeConfig: {},
    }),
    getWorkspaceProjectRepos({ workspaceId, workspacePath, projectPath, projectName }) {
      const projects = xum.findEntry(workspaceId).projects ?? [{ path: workspacePath, projectPath, projectName }];
      return projects.map(({ path, ...names }) => ({ ...names, repoCwd: path }));
    },
    branches: () => read(mapFile),
    setBranch(projectPath, name, branch) {
      const file = join(projectPath, ".git/mux-workspace-branches.json");
      writeFileSync(file, JSON.stringify({ ...read(file), [name]: branch }));
    },

    /** Adds a workspace, and its worktree unless that is there. */
    create(id, path, branch = basename(path)) {
      if (!existsSync(path)) git("worktree", "add", "-q", "-b", branch, path);
      save([...workspaces(), { id, name: basename(path), path, taskTrunkBranch: "main" }]);
      xum.setBranch(repo, basename(path), branch);
    },

    call: (id, more) => ({ workspaceId: id, workspaceMetadata: xum.metadata(id), ...more }),

    /** Up to the moment when the UI shows the workspace as archived. xum makes no preflight call. */
    async beginArchive(id, more) {
      await xum.stopProcesses(id);
      const captured = xum.policy === "snapshot" ? await xum.service.captureSnapshotForArchive(xum.call(id, more)) : {};
      if (captured.success === false) return captured;
      xum.editEntry(id, { archivedAt: now(), worktreeArchiveSnapshot: captured.data });
      return { success: true, data: undefined };
    },

    /** Its hook. xum only logs what this answers. */
    async afterArchive(id, more) {
      if (xum.policy === "snapshot") return xum.service.release(xum.call(id, more));
      if (xum.policy === "delete") git("worktree", "remove", "--force", xum.findEntry(id).path);
    },

    async archive(id, more) {
      const result = await xum.beginArchive(id, more);
      if (result.success) await xum.afterArchive(id, more);
      return result;
    },

    /** If the restore fails, the workspace stays archived. */
    async unarchive(id, more) {
      const { unarchivedAt } = xum.findEntry(id);
      xum.editEntry(id, { unarchivedAt: now() });
      const result = await xum.service.restoreSnapshotAfterUnarchive(xum.call(id, more));
      if (!result.success) xum.editEntry(id, { unarchivedAt });
      return result;
    },
  };
  return xum;
}
