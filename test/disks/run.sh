#!/usr/bin/env bash
# Runs the tests of this folder on a disk that keeps case but folds case and Unicode form, as APFS does, and then again
# through the darwin branches. Arguments go to vitest; PASSES=linux or PASSES=darwin runs one of the two.
set -euo pipefail
cd "$(dirname "$0")/../.."

if [[ -z ${DISKS_SCRATCH:-} ]]; then
  for program in zfs-fuse zpool lsof cc unshare; do
    PATH=$PATH:/sbin command -v $program >/dev/null && continue
    echo "SKIPPED the tests on a folding disk: $program is not installed"
    [[ -z ${REQUIRE_PROGRAMS:-} ]]
    exit
  done
  if [[ $EUID != 0 || ! -w /dev/fuse ]] || ! unshare -mpf --mount-proc true 2>/dev/null; then
    echo "SKIPPED the tests on a folding disk: mounting one needs root, namespaces and /dev/fuse"
    exit 0
  fi
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  # The daemon and its mounts live in namespaces of their own, and end with this script however it ends.
  DISKS_SCRATCH=$scratch unshare -mpf --mount-proc --kill-child bash test/disks/run.sh "$@"
  exit
fi

PATH=$PATH:/sbin
# zfs-fuse has fixed paths for its socket, lock and list of pools. Hiding them keeps it apart from any other ZFS.
for folder in /run /var/lib/zfs; do [[ ! -d $folder ]] || mount -t tmpfs none $folder; done
mkdir -p /run/lock /run/zfs
mount -t tmpfs none "$DISKS_SCRATCH"
zfs-fuse --no-daemon --no-kstat-mount --max-arc-size 64 &
for _ in $(seq 100); do [[ -S /run/zfs/zfs_socket ]] && break; sleep 0.1; done
truncate -s 1G "$DISKS_SCRATCH/image"
export FOLDING_DISK=$DISKS_SCRATCH/disk
zpool create -o cachefile=none -O casesensitivity=insensitive -O normalization=formD -m "$FOLDING_DISK" folding "$DISKS_SCRATCH/image"
cc -shared -fPIC -o "$DISKS_SCRATCH/open-locks.so" test/disks/open-locks.c -ldl

for pass in ${PASSES:-linux darwin}; do
  echo "On a folding disk, through the $pass branches"
  shim=$([[ $pass == linux ]] || echo "$DISKS_SCRATCH/open-locks.so")
  PASS=$pass LD_PRELOAD=$shim npx vitest run --config test/disks/vitest.config.mjs "$@"
done
