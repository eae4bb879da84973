#!/bin/bash
# Follows the README as an ordinary user of a fresh Debian 12, on the latest commit. It needs root.
# Usage: prove-install.sh [demo] [package] [cargo] [test]; the default is all of them.
# The new system gets this one's Rust toolchain, mirror (or $DEBIAN_MIRROR), name servers, certificates and settings
# for apt, cargo and pip.
set -euo pipefail
cd "$(dirname "$0")/.."

steps=" ${*:-demo package cargo test} "
[[ $steps =~ ^(\ (demo|package|cargo|test))+\ $ ]] || { echo "The steps are demo, package, cargo and test." >&2; exit 2; }
((EUID == 0)) || { echo "debootstrap needs root: sudo --preserve-env=PATH,HOME make prove-install" >&2; exit 2; }
toolchain=$(rustc --print sysroot)
work=$(mktemp --directory "${TMPDIR:-/var/tmp}/outboard-proof.XXXXXX")
trap 'rm -rf --one-file-system "$work"' EXIT

# Runs a script as a user of one of the systems. Its mounts and processes end with it. Unlike chroot, pivot_root
# leaves user namespaces usable.
inside() {
    # shellcheck disable=SC2016
    unshare --mount --pid --fork --kill-child bash -euc '
        mount --bind "$1" "$1" && cd "$1"
        mount -t proc proc proc && mount --rbind /sys sys && mount --rbind /dev dev
        [[ ! -d opt/rust ]] || mount --bind --read-only "$2" opt/rust
        pivot_root . mnt && hash -r && umount --lazy /mnt
        env -i PATH=/usr/sbin:/usr/bin runuser --user "$3" -- env DEBIAN_FRONTEND=noninteractive bash -euxc \
            "cd; PATH=~/.cargo/bin:/opt/rust/bin:/usr/bin:/usr/sbin; $4"
    ' inside "$work/$1" "$toolchain" "$2" "$3" </dev/null
}

bring() {
    [[ ! -f $1 ]] || install -D --mode=644 "$1" "$work/$2"
}

fresh_system() {
    local mirror
    # shellcheck disable=SC2016
    mirror=${DEBIAN_MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Codename: bookworm' | sed -n 1p)}
    unshare --mount debootstrap --variant=minbase --include=ca-certificates bookworm "$work/bare" ${mirror:+"$mirror"} | tail -1
    bring /etc/hosts bare/etc/hosts
    for certificate in /usr/local/share/ca-certificates/*.crt; do bring "$certificate" "bare$certificate"; done
    apt-config dump | grep --extended-regexp '^Acquire::(Check-|https?::Proxy)' >"$work/bare/etc/apt/apt.conf.d/host" || true
    inside bare root 'update-ca-certificates; apt-get update -qq; useradd --create-home stranger'
    cp -a "$work/bare" "$work/builder"
    mkdir "$work/builder/opt/rust"
    bring "${CARGO_HOME:-$HOME/.cargo}/config.toml" builder/home/stranger/.cargo/config.toml
    bring /etc/pip.conf builder/etc/pip.conf
    git bundle create --quiet "$work/builder/srv/outboard.bundle" HEAD
    inside builder root 'apt-get install -qq --yes --no-install-recommends git make sudo >/var/log/proof.log
        echo "stranger ALL=(ALL) NOPASSWD: ALL" >/etc/sudoers.d/stranger
        chown -R stranger: /home/stranger /srv'
    inside builder stranger 'git -c advice.detachedHead=false clone --quiet /srv/outboard.bundle outboard
        git -C outboard switch --quiet -C main
        cd outboard && scripts/setup.sh build >~/setup.log
        mkdir ~/elsewhere && cc -O2 -s -o ~/elsewhere/plate benches/programs/jacobi2d.c'
}

# compare fails if the output differs.
accelerates='cd elsewhere
    outboard doctor
    outboard compare --report report.json -- ./plate 2000 300
    grep "\"status\": \"accelerated\"" report.json
    outboard show report.json -o report.html'

fresh_system
if [[ $steps == *" demo "* ]]; then
    inside builder stranger 'cd outboard
        make demo' | tee "$work/demo.log"
    grep --quiet ' accelerated: ' "$work/demo.log"
fi
if [[ $steps == *" package "* ]]; then
    inside builder stranger 'cd outboard
        make package'
    # This system has no compiler, no checkout, and no library that the package did not ask for.
    mkdir "$work/bare/srv/target"
    cp "$work"/builder/home/stranger/outboard/target/outboard_*.deb "$work/bare/srv/target"
    cp -a "$work/builder/home/stranger/elsewhere" "$work/bare/home/stranger"
    inside bare root 'cd /srv && echo "APT::Get::Assume-Yes true; APT::Install-Recommends false;" >/etc/apt/apt.conf.d/proof
        apt install ./target/outboard_*.deb >/var/log/proof.log'
    inside bare stranger "test -s /usr/share/man/man1/outboard-run.1.gz; . /usr/share/bash-completion/completions/outboard
        complete -p outboard; $accelerates"
fi
if [[ $steps == *" test "* ]]; then
    inside builder stranger 'cd outboard
        make test'
fi
if [[ $steps == *" cargo "* ]]; then
    # shellcheck disable=SC2016
    inside builder stranger 'cd outboard
        cargo install --locked --git "file://$PWD" outboard
        cd && rm -rf outboard /srv/outboard.bundle .cargo/git .cargo/registry .cache'
    inside builder stranger "$accelerates"
fi
echo "Proved:${steps% }"
