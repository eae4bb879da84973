# Each target installs what it needs. BENCH, FUZZ and STEPS pass options on: make bench BENCH='--only jacobi2d'
TOOLS := target/tools/bin
OUTBOARD := target/release/outboard
PYTHON_SOURCES := $(wildcard benches/*.py benches/jobs/*.py benches/jobs/decks/*.py benches/programs/*.py examples/*/*.py) tests/fuzz

CARGO_TEST := cargo test --workspace --exclude outboard-agent --locked
# With the crates' own unit tests, these take seconds.
QUICK_TESTS := checking decisions entries files frames kernels launches machine_code plans schedules sharing_cores standing_in

.PHONY: build demo check test lint lint-rust bench fuzz fuzz-checked fuzz-safeguards package prove-install

build:
	scripts/setup.sh build
	cargo build --release --locked

demo: build
	cc -O2 -s -o target/jacobi2d benches/programs/jacobi2d.c
	$(OUTBOARD) compare --no-cache -- target/jacobi2d 2000 300 </dev/null

package: build
	scripts/setup.sh package
	scripts/package.sh

prove-install:
	scripts/setup.sh proof
	scripts/prove-install.sh $(STEPS)

lint-rust:
	scripts/setup.sh test
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- --deny warnings

lint: lint-rust
	shellcheck .ci/run scripts/*.sh benches/*.sh
	for module in rtl/*.v examples/verilog/*.v; do verilator --lint-only -Wall -y rtl "$$module" || exit; done
	$(TOOLS)/ruff check .
	$(TOOLS)/mypy $(PYTHON_SOURCES)
	$(TOOLS)/mypy tests/fuzz_checked

check: lint-rust
	$(CARGO_TEST) --quiet --lib $(QUICK_TESTS:%=--test %)

# Installing the tests' packages uses one core at most, so the tests are built meanwhile.
# Under default settings a kernel is kept only if it gains, so the first fuzzer leaves each program the cores.
test:
	scripts/setup.sh build
	$(CARGO_TEST) --no-run & scripts/setup.sh test; installed=$$?; wait $$! && exit $$installed
	$(MAKE) lint
	$(CARGO_TEST)
	python3 tests/fuzz --outboard target/debug/outboard --programs 80 --jobs 1
	python3 tests/fuzz_checked --outboard target/debug/outboard --programs 300 --seconds 60 --least-checked 50

bench: build
	scripts/setup.sh bench
	python3 benches/bench.py $(BENCH)

fuzz: build
	scripts/setup.sh test
	python3 tests/fuzz --outboard $(OUTBOARD) --programs 20000 $(FUZZ)

fuzz-checked: build
	scripts/setup.sh test
	python3 tests/fuzz_checked --outboard $(OUTBOARD) --programs 20000 --least-checked 50 $(FUZZ)

fuzz-safeguards:
	scripts/setup.sh test
	scripts/fuzz-safeguards.sh $(FUZZ)
