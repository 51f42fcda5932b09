PREFIX ?= $(HOME)/.local
MPICC ?= mpicc
PROFILE ?= release
CARGO ?= cargo
CARGO_TARGET_DIR ?= target

TARGET = $(abspath $(CARGO_TARGET_DIR))
STAGE = $(TARGET)/stage
# What is built along with the command. `make test` names everything, so that all shares one build.
WITH = --package rankscope
export MPICC PROFILE CARGO CARGO_TARGET_DIR

.PHONY: help demo test lint install packages

help:
	@echo 'make demo                   run the example on 4 ranks'
	@echo 'make test                   run every test'
	@echo 'make lint                   check the format, and run the linters'
	@echo 'make install [PREFIX=DIR]   install for the MPI of MPICC (default: mpicc)'

install:
	scripts/packages.sh check build
	$(CARGO) build --locked --profile $(PROFILE) $(WITH)
	scripts/install.sh '$(DESTDIR)$(PREFIX)'

demo:
	scripts/packages.sh install build demo
	$(CARGO) build --locked --release --package rankscope --package front
	scripts/demo.sh '$(TARGET)/release'

test: MPICC = mpicc.openmpi
test: packages
	rm -rf '$(STAGE)'
	$(MAKE) install PREFIX='$(STAGE)' PROFILE=dev MPICC=mpicc.openmpi WITH='--workspace --all-targets'
	$(CARGO) test --locked --workspace --no-fail-fast $(TESTS)

lint: MPICC = mpicc.openmpi
lint: packages
	$(CARGO) fmt --all --check
	$(CARGO) clippy --locked --workspace --all-targets -- --deny warnings
	scripts/check-dependencies.sh

packages:
	scripts/packages.sh install build demo test
