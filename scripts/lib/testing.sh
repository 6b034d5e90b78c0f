# shellcheck shell=bash
# Sets up what tests and benchmarks drive: the real agents, a browser, the sandbox, nginx and Postgres.

# shellcheck source=scripts/lib/rust.sh
source "$(dirname "${BASH_SOURCE[0]}")/rust.sh"

agents=$cache/agents
# Program, npm package, version.
pinned_agents=(
    "claude @anthropic-ai/claude-code 2.1.358"
    "codex @openai/codex 0.177.4"
    "opencode opencode-ai 1.19.5"
)

# Whether agent $1 runs and is version $2. It gets a home of its own, to leave the user's settings alone.
agent_runs() {
    mkdir -p "$agents/home"
    [[ $(env -i PATH="$PATH" HOME="$agents/home" "$agents/node_modules/.bin/$1" --version 2>/dev/null) == *"$2"* ]]
}

set_up_agents() {
    export BELAY_TEST_AGENTS=$agents/node_modules/.bin
    local pin program package version checked
    for pin in "${pinned_agents[@]}"; do
        read -r program package version <<<"$pin"
        checked=$agents/$program.checked
        if [[ -x $BELAY_TEST_AGENTS/$program && -f $checked && $(<"$checked") == "$version" ]]; then continue; fi
        if ! agent_runs "$program" "$version"; then
            say "installing $package $version into $agents"
            npm install --prefix "$agents" --save-exact --no-audit --no-fund "$package@$version" >&2
            # npm may skip the install script that puts the native program in place.
            agent_runs "$program" "$version" ||
                npm run --prefix "$agents/node_modules/$package" --if-present postinstall >&2
            agent_runs "$program" "$version" || die "$program $version does not run; remove $agents and try again"
        fi
        echo "$version" >"$checked"
    done
}

# The protocol's own sample server and conformance suite, and the built-in browser's server.
set_up_mcp_server() {
    local prefix=$cache/mcp
    local pins=(@modelcontextprotocol/server-everything@2026.8.31 @modelcontextprotocol/conformance@0.1.16 @playwright/mcp@0.0.88)
    if [[ ! -f $prefix/checked || $(<"$prefix/checked") != "${pins[*]}" ]]; then
        npm install --prefix "$prefix" --save-exact --no-audit --no-fund "${pins[@]}" >&2
        echo "${pins[*]}" >"$prefix/checked"
    fi
    PATH=$PATH:$prefix/node_modules/.bin
}

# The OIDC provider that the browser tests sign in through.
set_up_oidc_provider() {
    export BELAY_TEST_OIDC=$cache/oidc
    local version=9.16.1
    grep -qs "\"version\": \"$version\"" "$BELAY_TEST_OIDC/node_modules/oidc-provider/package.json" && return
    say "installing oidc-provider $version into $BELAY_TEST_OIDC"
    npm install --prefix "$BELAY_TEST_OIDC" --save-exact --no-audit --no-fund "oidc-provider@$version" >&2
}

# The model providers' own SDKs, which the tests point at the gateway.
set_up_sdks() {
    export BELAY_TEST_SDKS=$cache/sdks
    local anthropic=1.25.0 openai=6.49.0
    if grep -qs "\"$anthropic\"" "$BELAY_TEST_SDKS/package.json" && grep -qs "\"$openai\"" "$BELAY_TEST_SDKS/package.json"; then
        return
    fi
    npm install --prefix "$BELAY_TEST_SDKS" --save-exact --no-audit --no-fund \
        "@anthropic-ai/sdk@$anthropic" "openai@$openai" >&2
}

# The proxy that the benchmark holds the gateway against.
set_up_litellm() {
    local version=1.114.3
    local prefix=$cache/litellm-$version
    export BELAY_BENCH_LITELLM=$prefix/bin/litellm
    [[ ! -f $prefix/installed ]] || return 0
    say "installing LiteLLM $version into $prefix"
    python3 -m venv "$prefix" || die "the benchmark needs Python 3 with venv; install it, then run this again"
    "$prefix/bin/pip" install --quiet "litellm==$version" >&2
    # All of its `proxy` extra but the enterprise package, which is not open source and which the proxy runs without.
    sed -n "/litellm-enterprise/d; s/^Requires-Dist: \(.*\)extra == 'proxy'$/\1python_version >= '3'/p" \
        "$prefix"/lib/*/site-packages/"litellm-$version.dist-info/METADATA" >"$prefix/proxy.txt"
    "$prefix/bin/pip" install --quiet --requirement "$prefix/proxy.txt" >&2
    touch "$prefix/installed"
}

# A peer that the benchmark holds Belay against.
set_up_leashd() {
    local version=2.5.1
    local prefix=$cache/leashd-$version
    export BELAY_BENCH_LEASHD=$prefix/bin/leashd
    [[ ! -f $prefix/installed ]] || return 0
    say "installing leashd $version into $prefix"
    python3 -m venv "$prefix" || die "the benchmark needs Python 3 with venv; install it, then run this again"
    "$prefix/bin/pip" install --quiet "leashd==$version" >&2
    touch "$prefix/installed"
}

# The other peer. Its launcher unpacks the binary at every start, so the benchmark runs the binary itself.
set_up_vibe_kanban() {
    local version=0.0.71
    local prefix=$cache/vibe-kanban-$version platform
    export BELAY_BENCH_VIBE_KANBAN=$prefix/vibe-kanban
    [[ ! -x $BELAY_BENCH_VIBE_KANBAN ]] || return 0
    say "installing Vibe Kanban $version into $prefix"
    npm install --prefix "$prefix" --save-exact --ignore-scripts --no-audit --no-fund "vibe-kanban@$version" >&2
    platform=linux-$(node --print process.arch)
    python3 -m zipfile --extract "$prefix/node_modules/vibe-kanban/dist/$platform/vibe-kanban.zip" "$prefix"
    chmod +x "$BELAY_BENCH_VIBE_KANBAN"
}

# The smallest speech model, which the voice tests and benchmark run.
set_up_whisper() {
    export BELAY_TEST_WHISPER=$cache/whisper-tiny
    local revision=169d4a4341b33bc18d8881c4b69c2e104e1cc0af file
    mkdir -p "$BELAY_TEST_WHISPER"
    for file in config.json generation_config.json tokenizer.json model.safetensors; do
        [[ ! -f $BELAY_TEST_WHISPER/$file ]] || continue
        say "fetching $file of openai/whisper-tiny into $BELAY_TEST_WHISPER"
        curl -fsSL --retry 3 -o "$BELAY_TEST_WHISPER/partial" \
            "${HF_ENDPOINT:-https://huggingface.co}/openai/whisper-tiny/resolve/$revision/$file"
        mv "$BELAY_TEST_WHISPER/partial" "$BELAY_TEST_WHISPER/$file"
    done
}

# The recogniser that the benchmark holds voice against.
set_up_faster_whisper() {
    local prefix=$cache/faster-whisper pins=(faster-whisper==1.2.1 ctranslate2==4.9.5 safetensors==0.8.0)
    export BELAY_BENCH_FASTER_WHISPER=$prefix/bin/python
    [[ ! -f $prefix/checked || $(<"$prefix/checked") != "${pins[*]}" ]] || return 0
    python3 -m venv "$prefix" || die "the benchmark needs Python 3 with venv; install it, then run this again"
    "$prefix/bin/pip" install --quiet "${pins[@]}" >&2
    echo "${pins[*]}" >"$prefix/checked"
}

# The accessibility rules that the browser tests hold each screen to.
set_up_axe() {
    local version=4.14.1 prefix=$cache/axe
    export BELAY_TEST_AXE=$prefix/node_modules/axe-core/axe.min.js
    grep -qs "\"$version\"" "$prefix/package.json" ||
        npm install --prefix "$prefix" --save-exact --no-audit --no-fund "axe-core@$version" >&2
}

# Debian keeps the server's programs off PATH.
find_postgres() {
    local bin
    for bin in /usr/lib/postgresql/*/bin; do
        if ! have initdb && [[ -x $bin/initdb ]]; then PATH=$PATH:$bin; fi
    done
}

# Postgres refuses to run as root.
as_postgres_owner() (
    cd "$cluster" || exit
    if ((EUID == 0)); then
        setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups "$@"
    else
        "$@"
    fi
)

stop_postgres() {
    as_postgres_owner pg_ctl --pgdata data --mode immediate stop &>/dev/null || true
    rm -rf "$cluster"
}

# Starts a cluster that lasts until the script exits, unless BELAY_TEST_POSTGRES already names one.
start_postgres() {
    # Some tests run a cluster of their own, so the programs are needed either way.
    find_postgres
    require initdb
    find_postgres
    [[ -z ${BELAY_TEST_POSTGRES-} ]] || return 0
    local password port
    # Not TMPDIR, which the cluster's user may be unable to enter.
    cluster=$(mktemp -d /tmp/belay-postgres.XXXXXX)
    trap stop_postgres EXIT
    password=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
    echo "$password" >"$cluster/password"
    ((EUID != 0)) || chown -R nobody "$cluster"
    as_postgres_owner initdb --pgdata "$cluster/data" --username postgres --auth scram-sha-256 --pwfile password \
        --encoding UTF8 --no-locale --no-sync >/dev/null
    # Below the range that the system hands out, so a port is rarely taken; if it is, try another.
    for _ in 1 2 3 4 5; do
        port=$((20000 + RANDOM % 10000))
        if as_postgres_owner pg_ctl --pgdata data --log log --wait start \
            -o "-F -h 127.0.0.1 -p $port -c unix_socket_directories= -c max_connections=300" &>/dev/null; then
            export BELAY_TEST_POSTGRES=postgres://postgres:$password@127.0.0.1:$port/postgres
            return
        fi
    done
    die "Postgres did not start: $(tail -n 5 "$cluster/log")"
}

set_up_testing() {
    set_up_build
    install_sandbox || die "the tests need bubblewrap; install it, then run this again"
    require npm chromedriver rg git-lfs openssl curl espeak-ng tmux
    [[ $OSTYPE != linux* ]] || require faketime
    # Debian keeps nginx in a folder that only root has on PATH.
    PATH=$PATH:/usr/sbin require nginx
    have chromium-browser || require chromium
    set_up_agents
    set_up_mcp_server
    set_up_oidc_provider
    set_up_axe
    set_up_whisper
    set_up_sdks
    start_postgres
}
