#!/bin/bash
# Packs target/release/outboard as target/outboard_VERSION_ARCH.deb. DEBFULLNAME and DEBEMAIL name its maintainer.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

outboard=$PWD/target/release/outboard
version=$("$outboard" --version | cut -d' ' -f2)
architecture=$(dpkg --print-architecture)
maintainer="${DEBFULLNAME:-Outboard} <${DEBEMAIL:-outboard@outboard.invalid}>"
export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}
work=$(mktemp --directory)
trap 'rm -rf "$work"' EXIT
tree=$work/tree
share=$tree/usr/share
docs=$share/doc/outboard

# The licences of the crates that are linked in ask for their notices to travel with them.
notices() {
    local used name number licence manifest
    used=$(cargo tree --locked --package outboard --package outboard-agent --edges normal,no-proc-macro --prefix none)
    cargo metadata --locked --format-version 1 --filter-platform "$(rustc --print host-tuple)" |
        jq --raw-output '.packages[] | select(.source) | [.name, .version, .license // "see below", .manifest_path] | @tsv' |
        while IFS=$'\t' read -r name number licence manifest; do
            grep --quiet --extended-regexp "^$name v${number//+/\\+}( |$)" <<<"$used" || continue
            printf '\n==== %s %s: %s ====\n\n' "$name" "$number" "$licence"
            find "$(dirname "$manifest")" -maxdepth 2 -type f \( -iname 'licen[cs]e*' -o -iname 'notice*' \) -print0 |
                sort --zero-terminated | xargs --null --no-run-if-empty cat
        done
}

install -D --strip "$outboard" "$tree/usr/bin/outboard"
mkdir -p "$tree/DEBIAN" "$docs" "$share"/{man/man1,bash-completion/completions,zsh/vendor-completions,fish/vendor_completions.d}
"$outboard" man-pages "$share/man/man1"
"$outboard" completions bash >"$share/bash-completion/completions/outboard"
"$outboard" completions zsh >"$share/zsh/vendor-completions/_outboard"
"$outboard" completions fish >"$share/fish/vendor_completions.d/outboard.fish"
cp -r --no-preserve=mode README.md ARCHITECTURE.md docs examples "$docs"
notices >"$docs/third-party-notices"
cat - LICENSE-MIT >"$docs/copyright" <<END
Outboard is under the MIT licence below or, as you choose, the Apache License 2.0, which
is in /usr/share/common-licenses/Apache-2.0.

The libraries that are linked into it have their notices in third-party-notices.gz. The
digits in examples/lenet are from MNIST, whose authors examples/lenet/README.md names.

END
cat >"$docs/changelog" <<END
outboard ($version) unstable; urgency=medium

  * Built from source by make package.

 -- $maintainer  $(date --utc --rfc-email --date "@$SOURCE_DATE_EPOCH")
END
gzip -9 --no-name "$share"/man/man1/* "$docs"/{changelog,third-party-notices}

# dpkg-shlibdeps wants a source package around it. It cannot see LLVM, which is loaded at run time.
mkdir "$work/debian"
touch "$work/debian/control"
libraries=$(cd "$work" && dpkg-shlibdeps -O tree/usr/bin/outboard)
cat >"$tree/DEBIAN/control" <<END
Package: outboard
Version: $version
Architecture: $architecture
Maintainer: $maintainer
Installed-Size: $(du --summarize --apparent-size --block-size=1K "$tree/usr" | cut -f1)
Depends: ${libraries#shlibs:Depends=}, libllvm19
Suggests: g++, ocl-icd-libopencl1, openmpi-bin, verilator, yosys, nextpnr-ice40, fpga-icestorm, iverilog
Section: devel
Priority: optional
Description: make an unmodified binary faster, with the same results bit for bit
 Outboard finds the hot loop nests and library calls in a running x86-64
 program, and runs them tiled, vectorised and on all cores, or on a GPU, an
 FPGA or a server. It needs no source, symbols, root or configuration.
END
(cd "$tree" && find usr -type f -print0 | sort --zero-terminated | xargs --null md5sum >DEBIAN/md5sums)
dpkg-deb --root-owner-group --build "$tree" "target/outboard_${version}_$architecture.deb"
