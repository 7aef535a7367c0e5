# `make demo` and `make test` do their own set-up, in .venv/ and .tools/.
# They need Python 3.10 or later and a C compiler.

PYTHON ?= python3
CONDA ?= $(firstword $(foreach name,micromamba mamba conda,$(shell command -v $(name))))
PYTEST_FLAGS ?=
PARALLEL ?= --numprocesses=auto --maxprocesses=4 --dist=loadfile

BIN := $(CURDIR)/.venv/bin
BUILD_INPUTS := pyproject.toml $(wildcard tracer/recorder/native/*.* tracer/recorder/native/*/*.*)
HAS_GPU := $(wildcard /dev/nvidiactl /dev/dxg)
HAS_DEBUGGER := $(shell PATH="$$PATH:$$CUDA_HOME/bin:/usr/local/cuda/bin" command -v cuda-gdb)
DEBUGGER := $(if $(HAS_DEBUGGER),,$(if $(CONDA),.tools/cuda-13/bin/cuda-gdb))
CREATE = $(or $(CONDA),$(error $@ needs micromamba, mamba or conda)) create --quiet --yes \
  --override-channels --channel conda-forge

# conda's cuda-gdb brings a Python of its own, so its folder comes last.
export PATH := $(BIN):$(PATH):$(CURDIR)/.tools/cuda-13/bin

.PHONY: demo test lint debuggers pythons toolchains dist clean

demo: .venv/installed $(if $(HAS_GPU),$(DEBUGGER))
	@"$(BIN)/tracer" demo

# A test that needs a missing tool is skipped, and the summary names the tool.
test: .venv/installed-dev $(DEBUGGER)
	TRACER_TEST_PYTHONS=$(subst $() ,:,$(wildcard .tools/python-*/bin/python3)) \
	  "$(BIN)/pytest" $(PARALLEL) $(PYTEST_FLAGS)

# The page's scripts share their names, so they are checked as one.
lint: .venv/installed-dev .tools/biome/bin/biome
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check
	"$(BIN)/mypy"
	"$(BIN)/lint-imports" --no-cache
	mkdir -p build && cat tracer/report/assets/*.js > build/page.js
	.tools/biome/bin/biome lint --config-path=.ci/biome.json --error-on-warnings build/page.js

# The tests of cores run with each release in .tools/.
debuggers: $(foreach release,13 12.9 12.4,.tools/cuda-$(release)/bin/cuda-gdb)

# The tests of installing and of Python stacks use these too.
pythons: $(foreach spec,python-3.10 python-3.14 python-3.15 python-freethreading-3.14,.tools/$(spec)/bin/python3)

# The newest GCC, for this machine and for aarch64, two sanitizers whose options differ, and the
# driver's newest headers.
toolchains: .tools/gcc-64/bin .tools/gcc-aarch64/bin .tools/sanitizer-12.1/bin .tools/sanitizer-13/bin \
  .tools/headers-13.5/nvidia

dist: .venv/installed-dev
	"$(BIN)/python" -m build

clean:
	rm -rf .venv .tools build dist

.venv/bin/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 10) and "needs Python 3.10 or later: set PYTHON")'
	$(PYTHON) -m venv .venv

.venv/installed: $(BUILD_INPUTS) | .venv/bin/pip
	"$(BIN)/python" -m pip install --quiet --editable .
	@touch $@

.venv/installed-dev: $(BUILD_INPUTS) | .venv/bin/pip
	"$(BIN)/python" -m pip install --quiet --editable '.[dev]' --config-settings=cmake.define.WERROR=ON
	@touch $@ .venv/installed

.tools/cuda-%/bin/cuda-gdb:
	$(CREATE) --prefix "$(CURDIR)/.tools/cuda-$*" 'cuda-gdb=$*.*' cuda-cuobjdump cuda-nvdisasm

.tools/biome/bin/biome:
	$(CREATE) --prefix "$(CURDIR)/.tools/biome" 'biome=2.4.*'

.tools/python-%/bin/python3:
	$(CREATE) --prefix "$(CURDIR)/.tools/python-$*" '$(subst -3.,=3.,python-$*)'

.tools/gcc-%/bin:
	$(CREATE) --prefix "$(CURDIR)/.tools/gcc-$*" gcc_impl_linux-$*

.tools/sanitizer-%/bin:
	$(CREATE) --prefix "$(CURDIR)/.tools/sanitizer-$*" 'cuda-sanitizer-api=$*.*'

# Not in .venv, where PyTorch pins another release of this package.
.tools/headers-%/nvidia: | .venv/bin/pip
	"$(BIN)/python" -m pip install --quiet --no-deps --target .tools/headers-$* 'nvidia-cuda-runtime==$*.*'
