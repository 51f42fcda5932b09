PREFIX ?= $(HOME)/.local
MPICC ?= mpicc
PROFILE ?= release
CARGO ?= cargo
CARGO_TARGET_DIR ?= target
# The MPIs that `make dist` packs.
DIST_MPICC ?= $(MPICC)
# What is built along with the command. `make test` names everything, so that all shares one build.
WITH ?= --package rankscope --package rankscope-preload
export MPICC MPIFC MPI_CFLAGS MPI_LIBS PROFILE CARGO CARGO_TARGET_DIR

TARGET = $(if $(filter /%,$(firstword $(CARGO_TARGET_DIR))),,$(CURDIR)/)$(CARGO_TARGET_DIR)
VERSION = $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
DIST = rankscope-$(VERSION)-linux-$(shell uname -m)
VENV = $(TARGET)/venv

.PHONY: help install dist dist-source demo test stage lint test-tools bench bench-dashboard bench-scale

help:
	@echo 'make demo                  run the example on 4 ranks'
	@echo 'make install [PREFIX=DIR]  install for the MPI of MPICC, or of MPI_CFLAGS and MPI_LIBS'
	@echo 'make dist                  pack an installation that works wherever it is unpacked'
	@echo 'make dist-source           pack the source with its crates, to build offline'
	@echo 'make test [TESTS=NAME]     run every test, or those with NAME in their names'
	@echo 'make test-ecosystem        after make test: the tests against other tools, which are large'
	@echo 'make test-mpis             after make test: run programs on four more MPIs, from conda-forge'
	@echo 'make bench [BENCH=PARTS]   measure what rankscope costs a run; BENCH=--help says more'
	@echo 'make bench-dashboard       time the dashboard on synthetic recordings of up to 100,000 ranks'
	@echo 'make valgrind              run the test programs under memcheck'
	@echo 'make bench-scale           measure rank 0 and the recording with synthetic frames of up to 100,000 ranks'
	@echo 'make lint                  check the format, and run the linters'

install:
	scripts/packages.sh check build
	$(CARGO) build --locked --profile $(PROFILE) $(WITH)
	prefix='$(DESTDIR)$(PREFIX)'; scripts/install.sh "$$(echo "$$prefix" | sed "s|^~|$$HOME|")"

dist:
	rm -rf '$(TARGET)/dist/$(DIST)'
	for mpicc in $(DIST_MPICC); do $(MAKE) install PREFIX='$(TARGET)/dist/$(DIST)' MPICC=$$mpicc || exit; done
	tar -czf '$(TARGET)/dist/$(DIST).tar.gz' -C '$(TARGET)/dist' $(DIST)
	@echo 'Wrote $(TARGET)/dist/$(DIST).tar.gz'

dist-source:
	scripts/dist-source.sh '$(TARGET)/dist' rankscope-$(VERSION)-source

demo:
	scripts/packages.sh install build demo
	$(CARGO) build --locked --profile $(PROFILE) $(WITH)
	@# Apart, or its features would make `make install` compile the graphics crates anew.
	$(CARGO) build --locked --profile $(PROFILE) --package front
	scripts/demo.sh '$(TARGET)/$(PROFILE:dev=debug)'

bench-dashboard:
	$(CARGO) run --locked --release --package rankscope-tests --bin bench-dashboard

bench-scale:
	$(CARGO) run --locked --release --package bench-scale -- $(BENCH)

test stage lint test-tools bench bench-scale: MPICC = mpicc.openmpi

test: stage
	$(CARGO) test --locked --workspace --no-fail-fast $(TESTS)

# After `make test`, whose installation it runs.
.PHONY: test-ecosystem consumers
test-ecosystem: MPICC = mpicc.openmpi
test-ecosystem: consumers
	$(CARGO) test --locked --workspace --test mpi -- --ignored ecosystem

# After `make test`, whose installation it runs. It needs micromamba.
.PHONY: test-mpis
test-mpis: MPICC = mpicc.openmpi
test-mpis:
	scripts/mpis.sh conda '$(TARGET)/mpis'
	$(CARGO) test --locked --workspace --test mpi -- --ignored conda_forges

# The tools that read our exports.
consumers: test-tools
	cmp -s tests/fixtures/consumers/requirements.txt '$(TARGET)/consumers/requirements.txt' || { \
	    rm -rf '$(TARGET)/consumers' && '$(VENV)/bin/pip' install --quiet --no-deps --no-compile \
	    --target '$(TARGET)/consumers' -r tests/fixtures/consumers/requirements.txt && \
	    cp tests/fixtures/consumers/requirements.txt '$(TARGET)/consumers'; }

.PHONY: valgrind
valgrind: stage
	scripts/packages.sh install valgrind
	$(CARGO) test --locked --workspace --test mpi -- --ignored memcheck

# The installation that the end-to-end tests run.
stage: test-tools
	scripts/stage.sh '$(TARGET)'

lint: test-tools
	$(CARGO) fmt --all --check
	$(CARGO) clippy --locked --workspace --all-targets --features rankscope-hooks/tracing -- --deny warnings
	for program in tests/bench/overhead/programs/*.c; do \
	    $(MPICC) -O2 -Wall -Wextra -Werror -Iadapters/c -c $$program -o '$(TARGET)/bench.o' || exit; done
	for source in adapters/c/*.c adapters/packaging/*.c; do \
	    $(CC) -O2 -Wall -Wextra -Werror -c $$source -o '$(TARGET)/adapter.o' || exit; done
	$(CARGO) run --locked --quiet --package check-layers
	'$(VENV)/bin/ruff' format --no-cache --check .
	'$(VENV)/bin/ruff' check --no-cache .
	'$(VENV)/bin/mypy' --strict --cache-dir '$(TARGET)/mypy' adapters/python/src examples/jacobi-python

bench:
	scripts/packages.sh install build demo bench
	$(MAKE) install PREFIX='$(TARGET)/bench'
	$(CARGO) run --locked --profile $(PROFILE) --package rankscope-bench -- --prefix '$(TARGET)/bench' $(BENCH)

test-tools:
	scripts/packages.sh install build demo test
	cmp -s tests/requirements.txt '$(VENV)/requirements.txt' || { /usr/bin/python3 -m venv '$(VENV)' && \
	    '$(VENV)/bin/pip' install --quiet -r tests/requirements.txt && cp tests/requirements.txt '$(VENV)'; }
	scripts/mpis.sh pypi '$(TARGET)/mpis'
	@# mpi4py's wheel asks for MPICH by the name that Debian does not use.
	mkdir -p '$(VENV)/mpich-abi' && ln -sf /usr/lib/*/libmpich.so.12 '$(VENV)/mpich-abi/libmpi.so.12'
