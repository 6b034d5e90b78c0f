# shellcheck shell=sh
# Lists the repositories inside a folder that have work which its snapshot does not hold: after `aside` those that
# can be moved whole, and after `stuck` the others.
dir=$1 scratch=$2
is_worktree=$3
shift 3 # the rest are the worktrees, which get a search of their own

has_own_commits() {
    [ -n "$(git --git-dir="$1" --work-tree=. rev-list -1 --exclude='refs/tags/*' --all --not --remotes 2>&1)" ]
}
has_own_files() {
    ! git --git-dir="$scratch" --work-tree=. ls-files --stage -- ":(literal)$1" | grep -qv '^160000' &&
        [ -n "$(git -C "$1" status --porcelain --untracked-files=normal --ignore-submodules=none 2>&1)" ]
}
borrows_from_workspace() {
    grep -qsF "${dir%/*}" "$1/objects/info/alternates" || grep -qs '^[^/]' "$1/objects/info/alternates"
}

cd "$dir" || exit
# This also finds the repositories in ignored folders.
find . -name .git -prune -print | while IFS= read -r found; do
    repo=${found%/.git}
    if [ "$repo" = . ] && [ "$is_worktree" = true ]; then continue; fi
    top=${repo#./} && top=${top%%/*}
    for worktree in "$@"; do
        [ "$worktree" != "$top" ] || continue 2
    done
    has_own_commits "$found" || has_own_files "$repo" || continue
    if [ "$found" != "./${repo#./}/.git" ] && [ "$found" != ./.git ]; then
        # A name with a line break.
        printf 'stuck %s\n' "$found"
    elif [ -d "$found" ] && [ ! -L "$found" ] && ! borrows_from_workspace "$found"; then
        if [ "$repo" = . ]; then echo 'aside .git'; else printf 'aside %s\n' "${repo#./}"; fi
    elif [ -f "$found" ] && grep -q '^gitdir: .*\.git/modules/' "$found"; then
        printf 'aside %s\n' "${repo#./}"
        [ ! -d .git/modules ] || echo 'aside .git/modules'
    else
        printf 'stuck %s\n' "${repo#./}"
    fi
done
# A submodule's history stays here after its folder is removed.
[ ! -d .git/modules ] || find .git/modules -type d -name objects -prune -print | while IFS= read -r found; do
    if [ -f "${found%/*}/HEAD" ] && has_own_commits "${found%/*}"; then echo 'aside .git/modules'; fi
done
