# shellcheck shell=sh
# Describes a read-only folder on standard output, then packs the objects that standard input asks for.
# Its own git directory and index keep the agent's untouched, and keep the agent's settings out of the result.
dir=$1 scratch=$2 store=$3
mode=$4  # `git` reads the worktree's git directory; `files` does without
depth=$5 # `thorough` takes no shortcut
seed=$6  # the tree whose files count as tracked, in `files` mode
base=$7  # the base commit's tree
lfs=$8
previous=$9 # the last snapshot's files
shift 9     # the rest are pathspecs that leave worktrees out

tab='	'
nl='
'
export GIT_DIR="$scratch" GIT_WORK_TREE="$dir"
theirs() { git --git-dir="$dir/.git" "$@"; }
# git would read the index for nothing.
compare() { GIT_INDEX_FILE="$scratch/none" git diff-tree -r "$@"; }
say() { printf '%s %s\n' "$1" "$2"; }
say_each() { while read -r line; do say "$1" "$line$2"; done; }

describe_history() {
    refs=$(theirs for-each-ref --format='%(if)%(HEAD)%(then)head %(refname)%0a%(end)ref %(objectname) %(refname)')
    case $nl$refs in *"${nl}head "*) ;; *)
        head=$(theirs symbolic-ref --quiet HEAD || theirs rev-parse --verify HEAD)
        say head "$head"
        ;;
    esac
    printf '%s\n' "$refs"
    case $refs$nl in *" refs/stash$nl"*) theirs rev-list --walk-reflogs refs/stash -- | say_each stash '' ;; esac
    for operation in rebase-merge rebase-apply MERGE_HEAD; do
        [ ! -e ".git/$operation" ] || say unsaved 'a merge or rebase is unfinished; finish or abort it'
    done
    if [ -e .git/MERGE_HEAD ]; then
        say merging now
        theirs -c core.quotePath=false ls-files --unmerged | cut -f 2- | uniq | say_each conflict ''
    fi
}

# git ignores whatever is in the folder of a submodule that is not checked out.
filled_submodules() {
    while IFS= read -r path; do
        if [ -d "$path" ] && [ ! -e "$path/.git" ] && [ -n "$(ls -A -- "$path")" ]; then printf '%s\n' "$path"; fi
    done <"$scratch/submodules"
}

# Our index and the agent's give the same snapshot, unless an ignored file is in only one of them.
indexes_agree() {
    [ "$staged" != "$previous" ] || return 0
    compare -z --name-only --diff-filter=AD "$staged" "$previous" |
        git check-ignore --no-index -z --stdin >/dev/null 2>&1 && return 1
    [ $? = 1 ]
}

# git lists what it does not find in the index, and what differs from it, in one pass each. They run side by side.
list_changed() {
    { git diff-files -z --name-only --ignore-submodules=dirty || echo failed >&2; } |
        { git ls-files -z --others --exclude-standard -- . "$@" && cat || echo failed >&2; }
} 2>"$scratch/unlisted"

# Reads only the listed files. It fails on anything odd, such as a nested repository.
add_listed() {
    git update-index -z "$@" --add --remove --replace --stdin 2>"$scratch/problems" &&
        [ ! -s "$scratch/problems" ] && [ ! -s "$scratch/unlisted" ]
}

# The last snapshot's index knows every file's state, so only what changed since is read.
snapshot_again() {
    [ -s "$scratch/kept" ] && read -r kept_stamp kept_files staged <"$scratch/kept" && : >"$scratch/kept" || return
    [ "$kept_stamp $kept_files" = "$stamp $previous" ] || return
    [ ! -s "$scratch/submodules" ] || [ -z "$(filled_submodules)" ] || return
    list_changed "$@" | add_listed || return
    indexes_agree &
    files=$(git write-tree --missing-ok) && wait "$!"
}

copy_index() {
    [ -d "$scratch/refs" ] || mkdir -p "$scratch/objects/info" "$scratch/refs"
    rm -f "$scratch/index.lock" "$scratch"/sharedindex.*
    [ ! -f "$store/shallow" ] || cp -f "$store/shallow" "$scratch/"
    echo 'ref: refs/heads/none' >"$scratch/HEAD"
    printf '%s\n' "$store/objects" >"$scratch/objects/info/alternates"
    [ "$mode" != git ] || printf '%s\n' "$dir/.git/objects" >>"$scratch/objects/info/alternates"
    # An index that is kept is split, so that a turn rewrites only its own entries. Its parts are named by their hashes.
    if [ -n "$stamp" ]; then split=true skip_hash=false; else split=false skip_hash=true; fi
    printf '[core]\nsafecrlf=false\nuntrackedCache=false\nsplitIndex=%s\nfsync=none\n[index]\nskipHash=%s\n' \
        "$split" "$skip_hash" >"$scratch/config"
    [ "$lfs" != true ] || printf '[filter "lfs"]\nprocess=git-lfs filter-process\nrequired=true\n' >>"$scratch/config"
    if [ "$mode" = git ] && [ -f .git/index ]; then
        for file in .git/index .git/sharedindex.*; do
            [ ! -f "$file" ] || cp -fp "$file" "$scratch/"
        done
        # git reads each file that is no older than the index, whatever size and times the index has for it.
        [ "$depth" != thorough ] || TZ=UTC0 touch -t 197001010000.01 "$scratch/index"
    else
        git read-tree "$seed"
    fi
}

# Entries marked assume-unchanged or skip-worktree would hide edits. Files that a sparse checkout leaves out keep
# their mark, so that they do not count as deleted.
uncover() {
    printf '%s\n' "$special" | cut -f 2 | git update-index --no-assume-unchanged --stdin 2>/dev/null || true
    printf '%s\n' "$special" | grep '^[sS]' | cut -f 2 >"$scratch/skipped"
    if [ -s "$scratch/skipped" ]; then
        stamp=
        git update-index --no-skip-worktree --stdin <"$scratch/skipped"
        git ls-files --deleted | grep -Fxf "$scratch/skipped" | git update-index --skip-worktree --stdin
    fi
    git ls-files --stage -z | tr '\0' '\n' | grep '^160000' | cut -f 2- >"$scratch/submodules"
    filled=$(filled_submodules)
    if [ -n "$filled" ]; then
        stamp=
        printf '%s\n' "$filled" | tr '\n' '\0' | git update-index -z --force-remove --stdin
    fi
}

add_all() {
    # git lists a nested repository as `folder/` and does not look inside, unless the index has an entry there.
    for _ in 1 2 3 4 5 6 7 8; do
        untracked=$(git ls-files --others --exclude-standard -- . "$@")
        case $untracked$nl in */$nl* | */\"$nl*) ;; *) break ;; esac
        printf '%s\n' "$untracked" |
            sed -n "s|^\(.*/\)\(\"\{0,1\}\)\$|100644 e69de29bb2d1d6434b8b29ae775ad8c2e48c5391$tab\1.belay-absent\2|p" |
            git update-index --index-info
    done
    # Without the refresh, `add` would store again every file that is about as new as the index.
    if ! git update-index --force-write-index --refresh >/dev/null 2>&1 || [ -n "$untracked" ] ||
        [ -s "$scratch/unlisted" ] || [ "$depth" = thorough ]; then
        # Status 1 means that some files were passed over.
        problems=$(git add --all --ignore-errors -- . "$@" 2>&1) || [ $? = 1 ] || { printf '%s\n' "$problems" >&2 && exit 1; }
        # git also remarks on a worktree that is both left out and ignored.
        passed_over=$(printf '%s\n' "$problems" | grep -E '^(error|warning|fatal): |: Permission denied$' || true)
    fi
}

snapshot_afresh() {
    copy_index
    list_changed "$@" >"$scratch/changed" &
    listing=$!
    # An index with conflicts has no tree.
    staged=$(git write-tree 2>/dev/null) || staged=$seed stamp=
    special=$(git ls-files -v --stage | grep -E '^([a-zS]|. 160000)' || true)
    : >"$scratch/submodules"
    [ -z "$special" ] || uncover
    # git reads a file that is about as new as the index each time, until the index is written again.
    if ! wait "$listing" || [ -n "$special" ] || [ "$depth" = thorough ] ||
        ! add_listed --force-write-index <"$scratch/changed"; then add_all "$@"; fi
    files=$(git write-tree)
}

describe_submodules() {
    # A clean-up sets such a submodule aside.
    [ "$depth" = thorough ] || tr '\n' '\0' <"$scratch/submodules" |
        xargs -0 git --literal-pathspecs diff-files --name-only --ignore-submodules=none -- |
        say_each unsaved ' is a submodule with uncommitted changes, which no checkpoint holds'
    compare "$base" "$files" | grep '^:[0-7]* 160000' | cut -f 2 |
        say_each note ' is a submodule or nested repository: the branch names its commit, but does not hold its files'
}

# A comparison skips the folders that two trees share, where `--revs` would walk them all.
list_objects() {
    for pair in $pairs; do
        echo "${pair#*:}"
        compare -t "${pair%:*}" "${pair#*:}" |
            sed -n -e '/^:[0-7]* 160000 /d' -e 's/^:[0-7]* [0-7]* [0-9a-f]* \([0-9a-f]*\) [AMT].*/\1/p'
    done
    [ "$with_history" = false ] || git rev-list --objects --stdin
}

# The stamp stays the same while what is tracked does, and is empty if our index is not to be kept. Nothing is read
# until it comes, so the script can be started ahead of time.
read -r stamp
cd "$dir" || exit
describing='' passed_over=''
if [ "$mode" = git ]; then
    [ -f .git/belay ] || { echo 'it was removed or replaced' >&2 && exit 1; }
    export GIT_CONFIG_COUNT=3 GIT_CONFIG_KEY_2=core.excludesFile GIT_CONFIG_VALUE_2="$dir/.git/info/exclude"
    describe_history &
    describing=$!
fi
snapshot_again "$@" || snapshot_afresh "$@"
[ -z "$describing" ] || wait "$describing"
if [ -n "$passed_over" ]; then
    say unsaved "some files cannot be saved (${passed_over%%"$nl"*})"
elif [ -n "$stamp" ]; then
    echo "$stamp $files $staged" >"$scratch/kept"
fi
[ ! -s "$scratch/submodules" ] || describe_submodules
printf 'staged %s\nfiles %s\nend\n' "$staged" "$files"

# The first line has `old:new` for each tree that is wanted. Commits to walk follow it.
if read -r with_history pairs; then
    # Without history, each file comes in one version or two, and looking for deltas gains little.
    if [ "$with_history" = true ]; then window=10; else window=0; fi
    list_objects | git pack-objects --quiet --threads=1 --window="$window" --delta-base-offset --stdout
fi
