# shellcheck shell=bash
# Messages, and installing programs with the platform's package manager.

say() { printf 'belay: %s\n' "$*" >&2; }
die() { say "$@" && exit 1; }
have() { command -v "$1" >/dev/null; }

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif have sudo; then
        sudo "$@"
    else
        say "installing packages needs root, and there is no sudo"
        return 1
    fi
}

# The packages that provide program $2 under manager $1.
packages_for() {
    case $1:$2 in
    apt-get:cc) echo build-essential ;;
    *:cc) echo gcc make ;;
    *:bwrap) echo bubblewrap ;;
    *:rg) echo ripgrep ;;
    brew:npm) echo node ;;
    *:npm) echo nodejs npm ;;
    apt-get:chromedriver) echo chromium-driver ;;
    pacman:chromedriver) echo chromium ;;
    dnf:initdb) echo postgresql-server ;;
    *:initdb) echo postgresql ;;
    dnf:faketime | pacman:faketime) echo libfaketime ;;
    dnf:shellcheck) echo ShellCheck ;;
    *) echo "$2" ;;
    esac
}

# Installs whichever of the named programs are missing, in one go. Fails if the package manager does.
install_missing() {
    local program manager missing=() packages=() names
    for program in "$@"; do
        have "$program" || missing+=("$program")
    done
    ((${#missing[@]})) || return 0
    for manager in apt-get dnf pacman brew none; do
        if have "$manager"; then break; fi
    done
    for program in "${missing[@]}"; do
        read -ra names <<<"$(packages_for "$manager" "$program")"
        packages+=("${names[@]}")
    done
    say "installing ${packages[*]}"
    case $manager in
    apt-get)
        # One unreachable source fails the update, though the others may have all that is needed.
        as_root apt-get update -qq || true
        as_root env DEBIAN_FRONTEND=noninteractive \
            apt-get install -qq -y --no-install-recommends -o DPkg::Lock::Timeout=120 "${packages[@]}"
        ;;
    dnf) as_root dnf install -y "${packages[@]}" ;;
    pacman) as_root pacman -S --needed --noconfirm "${packages[@]}" ;;
    brew) brew install "${packages[@]}" ;;
    none) say "found none of apt-get, dnf, pacman and brew" && false ;;
    esac >&2 || { say "could not install ${packages[*]}" && return 1; }
}

require() { install_missing "$@" || die "install those packages, then run this again"; }

install_sandbox() { [[ $OSTYPE != linux* ]] || install_missing bwrap; }
