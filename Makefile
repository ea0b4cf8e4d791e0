# Each target does its own set-up. Tests use the release profile so that RocksDB is built only once.

ARCHIVES ?=

.PHONY: build test lint demo bench clean prepare

build: prepare
	cargo build --release --locked

test: prepare
	cargo test --release --locked --workspace --no-fail-fast

lint: prepare
	cargo fmt --all --check
	cargo clippy --release --locked --workspace --all-targets -- -D warnings
	RUSTDOCFLAGS=-Dwarnings cargo doc --release --locked --workspace --no-deps

demo: prepare
	cargo build --release --locked --bins --example make_sample
	scripts/demo "$(ARCHIVES)"

clean:
	cargo clean

prepare:
	@scripts/prepare-build
