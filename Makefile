# Every target sets up $(VENV) first. It needs Python 3.11 or later and a C++20 compiler.
PYTHON ?= python3
VENV ?= .venv
# The C++ modules that `make native` builds.
MODULES ?= simulator search lpsp

BIN := $(abspath $(VENV))/bin
INSTALLED := $(VENV)/.installed
LAYOUT := build/layout
SANITIZED := build/sanitize
PLUGIN := examples/plugins/dfc-serial
CXX_FILES = $(shell find backends -name '*.cpp' -o -name '*.h' -o -name '*.hpp')
# `make bench-NAME` runs the module of that name in benchmarks/.
BENCHMARKS := cpu designs fulmine leakage loops lpsp masking public-key rounds streaming tuning

.PHONY: demo test test-plugin native sanitize sanitize-short types lint format bench bench-examples \
	$(BENCHMARKS:%=bench-%) fuzz install-check layout clean

demo: native
	$(BIN)/dfc compile examples/aes.df --target ga144 -o out
	$(BIN)/dfc run out/aes.json key=000102030405060708090a0b0c0d0e0f \
		block=00112233445566778899aabbccddeeff

# Whole files go to each worker, since the tests of a file share their compiles.
test: native
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

# The C++ is left to `native`, which keeps its object files and so recompiles only what changed.
$(INSTALLED): pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	DFC_NATIVE= $(BIN)/python -m pip install --quiet --disable-pip-version-check -e '.[dev]'
	touch $@

# Into a folder of its own, so that the dfc in $(VENV) does not gain the target.
test-plugin: $(INSTALLED)
	rm -rf build/plugin $(PLUGIN)/build
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-build-isolation \
		--no-deps --target build/plugin $(PLUGIN)
	cd $(PLUGIN) && PYTHONPATH=$(CURDIR)/build/plugin $(BIN)/pytest $(ARGS)

native: $(INSTALLED)
	DFC_NATIVE='$(MODULES)' $(BIN)/python setup.py --quiet build_ext --inplace

# A whole second copy of the package, so that the normal modules stay as they are. Python itself is
# not instrumented: it needs the runtimes loaded first, and what it never frees is no leak of ours.
sanitize: TESTS = tests/ga144 tests/lpsp tests/board tests/leakage
sanitize-short: TESTS = $(addprefix tests/,ga144/test_codegen.py ga144/test_loop_trees.py \
	ga144/test_tuning.py ga144/test_opcodes.py ga144/test_check.py lpsp/test_simulate.py)
sanitize sanitize-short: $(INSTALLED)
	rm -rf $(SANITIZED)/lib
	DFC_SANITIZE=1 $(BIN)/python setup.py --quiet build -b $(SANITIZED) --build-lib $(SANITIZED)/lib
	DFC_SANITIZE=1 PYTHONPATH=$(abspath $(SANITIZED))/lib \
	ASAN_OPTIONS=detect_leaks=0 UBSAN_OPTIONS=print_stacktrace=1 \
	LD_PRELOAD="$$($(CXX) -print-file-name=libasan.so) $$($(CXX) -print-file-name=libstdc++.so)" \
		$(BIN)/pytest -n 2 --dist loadfile --capture=sys -o pythonpath='$(SANITIZED)/lib .' \
		tests/test_sanitizers.py $(TESTS) $(ARGS)

# The package as it is installed, made of links, for the tools that read it without importing it.
layout:
	@mkdir -p $(LAYOUT)/dfc
	@find $(LAYOUT)/dfc -maxdepth 1 -type l ! -exec test -e {} \; -delete
	@for path in dfc/* backends compiler dsl examples; do \
		link=$(LAYOUT)/dfc/$$(basename $$path); test -L $$link || ln -s ../../../$$path $$link; \
	done
	@ln -sf ../../$(PLUGIN)/dfc_serial.py $(LAYOUT)

types: $(INSTALLED) layout
	cd $(LAYOUT) && $(BIN)/mypy --config-file $(CURDIR)/pyproject.toml -p dfc -m dfc_serial

lint: $(INSTALLED) layout
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	cd $(LAYOUT) && $(BIN)/lint-imports --no-cache --no-logo $(CURDIR)/pyproject.toml
	$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)

format: $(INSTALLED)
	$(BIN)/ruff check --select I --fix
	$(BIN)/ruff format
	$(BIN)/clang-format -i $(CXX_FILES)

bench: native
	$(BIN)/python -m benchmarks.paper $(ARGS)

bench-examples: native
	$(BIN)/python -m benchmarks.programs $(ARGS)

$(BENCHMARKS:%=bench-%): bench-%: native
	$(BIN)/python -m benchmarks.$(subst -,_,$*) $(ARGS)

fuzz: native
	$(BIN)/python -m benchmarks.random_programs $(ARGS)

install-check: $(INSTALLED)
	$(BIN)/python -m benchmarks.install $(ARGS)

clean:
	rm -rf build dist out backends/*/*.so
