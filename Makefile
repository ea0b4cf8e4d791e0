# Each target does its own set-up. All but a first `make demo` use the release profile and the whole workspace's
# features, so that RocksDB and every other dependency is built only once.

ARCHIVES ?=
INDEX ?=
CARGO_FLAGS = --release --locked --workspace
VENV = target/venv/bin

.PHONY: build wheel dist test test-outside lint demo bench clean prepare python examples install-wheel

build: prepare
	cargo build $(CARGO_FLAGS) --bins

wheel: prepare python
	scripts/build-wheel

dist: build wheel
	scripts/build-dist

test: examples install-wheel
	cargo test $(CARGO_FLAGS) --no-fail-fast
	$(VENV)/pytest --quiet python/tests

# pywb, Chromium, Firefox, DuckDB, an S3 server, Spark and others, all on loopback.
test-outside: examples install-wheel
	scripts/prepare-outside
	$(VENV)/pytest --quiet tests/outside

lint: prepare
	scripts/prepare-python venv python/requirements.txt tests/outside/requirements.txt benches/requirements.txt
	cargo fmt --all --check
	cargo fmt --manifest-path fuzz/Cargo.toml --check
	cargo clippy $(CARGO_FLAGS) --all-targets -- -D warnings
	cargo clippy --release --locked --no-default-features --features cli -- -D warnings
	cp Cargo.lock fuzz/Cargo.lock
	cargo clippy --release --manifest-path fuzz/Cargo.toml --target-dir target -- -D warnings
	RUSTDOCFLAGS=-Dwarnings cargo doc $(CARGO_FLAGS) --no-deps
	! grep -n 'warcstore_[a-z]*::' -r src/cli
	$(VENV)/python scripts/import_cycles.py */src src
	$(VENV)/ruff check
	$(VENV)/ruff format --check
	$(VENV)/mypy
	npm ci --silent && npm run --silent lint
	$(VENV)/shellcheck $(filter-out %.py,$(wildcard scripts/*)) $(filter-out %.toml,$(wildcard .ci/*))

# With nothing built yet, a smaller and less optimised program gets to the first answer much sooner.
ifeq ($(wildcard target/release/warcstore),)
demo: prepare
	cargo build --profile quick --locked --no-default-features --features cli --bins --example make_sample
	scripts/demo quick "$(ARCHIVES)"
	@echo "It is slow, and has no server, Parquet or remote archives. Run 'make build' for the whole program, target/release/warcstore."
else
demo: examples
	scripts/demo release "$(ARCHIVES)"
endif

bench: build install-wheel
	scripts/prepare-python venv benches/requirements.txt
	scripts/prepare-python venv-pywb tests/outside/requirements-pywb.txt
	scripts/install-command libdeflate-gunzip libdeflate-tools
	scripts/install-command wrk wrk
	scripts/install-command pdftotext poppler-utils
	$(VENV)/python benches/peers.py "$(ARCHIVES)"
ifdef SITES
	scripts/prepare-python venv-corpus benches/requirements-corpus.txt
	target/venv-corpus/bin/python benches/corpus.py "$(SITES)"
endif
ifdef PAGES
	$(VENV)/python benches/search.py "$(PAGES)"
endif
ifdef INDEX
	$(VENV)/python benches/columns.py "$(INDEX)"
	$(VENV)/python benches/scale.py --index "$(INDEX)" --tenfold
	$(VENV)/python benches/scale.py
	$(VENV)/python benches/logs.py
endif

clean:
	cargo clean

prepare:
	@scripts/prepare-build

python:
	@scripts/prepare-python venv python/requirements.txt

examples: prepare
	cargo build $(CARGO_FLAGS) --bins --examples

install-wheel: wheel
	$(VENV)/pip install --quiet --disable-pip-version-check --force-reinstall --no-deps target/wheels/*.whl
