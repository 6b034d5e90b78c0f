# shellcheck shell=bash
# Lints and type-checks Python, with pinned tools from PyPI. Source it after rust.sh.

check_python() {
    # shellcheck disable=SC2154 # rust.sh sets the cache.
    local prefix=$cache/python pins=(ruff==0.17.8 mypy==2.5.0)
    if [[ ! -f $prefix/checked || $(<"$prefix/checked") != "${pins[*]}" ]]; then
        python3 -m venv "$prefix" || die "the checks need Python 3 with venv; install it, then run this again"
        "$prefix/bin/pip" install --quiet "${pins[@]}" >&2
        echo "${pins[*]}" >"$prefix/checked"
    fi
    "$prefix/bin/ruff" check --no-cache "$@"
    "$prefix/bin/mypy" --strict --ignore-missing-imports --cache-dir "$prefix/cache" "$@"
}
