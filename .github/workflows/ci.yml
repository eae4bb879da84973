name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    container:
      image: debian:12
      # The tests use ptrace, and network namespaces of their own.
      options: --privileged --init --shm-size 1g
    steps:
      - name: Install what a checkout needs
        run: |
          apt-get update -qq
          apt-get install -qq --yes --no-install-recommends ca-certificates curl git make
      - uses: actions/checkout@v4
      - uses: dtolnay/rust-toolchain@1.95.0
        with:
          components: clippy, rustfmt
      - run: .ci/run
