# shellcheck shell=sh
# Copies another task's work from its store. As a tracking ref it is never checked out, so it can always move.
store=$2 ref=refs/remotes/$3 work=$4
export GIT_DIR="$1/.git"
shift 4 # the rest leave out history that the mirror has

[ "$(git rev-parse --verify --quiet "$ref" || true)" != "$work" ] || exit 0
printf '%s\n' "$work" "$@" | git --git-dir="$store" pack-objects --quiet --revs --local --stdout |
    git index-pack --stdin >/dev/null
if [ -d "$store/lfs/objects" ]; then
    mkdir -p "$GIT_DIR/lfs"
    cp -Rn "$store/lfs/objects" "$GIT_DIR/lfs/" 2>/dev/null || true
fi
git update-ref --no-deref -m 'work of a subtask' "$ref" "$work"
