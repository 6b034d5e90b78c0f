# shellcheck shell=sh
# Makes a folder's files those of another tree. The snapshot's git directory does it, so the agent's is untouched.
dir=$1 scratch=$2 from=$3 to=$4
export GIT_DIR="$scratch" GIT_WORK_TREE="$dir" GIT_LITERAL_PATHSPECS=1

cd "$dir" || exit
# No checkpoint holds an ignored file, so none may be overwritten.
git diff-tree -r -z --name-only --diff-filter=A "$from" "$to" >"$scratch/returning"
if [ -s "$scratch/returning" ]; then
    in_the_way=$(xargs -0 git ls-files --others -- <"$scratch/returning" | head -n 1)
    [ -z "$in_the_way" ] || { printf 'the ignored file %s is in the way; move it\n' "$in_the_way" >&2 && exit 1; }
fi
: >"$scratch/kept"
git read-tree --reset -u "$to"
