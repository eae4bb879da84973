#!/bin/bash
# Shows that the fuzzer of checked loops notices each check being left out. Arguments name the checks to try.
set -euo pipefail
cd "$(dirname "$0")/.."

cargo build --release --locked --features without-checks
mv target/release/outboard target/outboard-without-checks
mapfile -t all < <(sed -n '/^pub enum/,/^}/s/^    \(\w*\),$/\1/p' crates/agent-speculation/src/safeguard.rs)
for check in "${@:-${all[@]}}"; do
    python3 tests/fuzz_checked --outboard target/outboard-without-checks --programs 5000 --timeout 5 \
        --without-check "$check" | tail -n 1
done
