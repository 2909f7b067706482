# docs/development.md describes these targets. ARGS goes to the test or benchmark binary.
TOOLS ?= $(CURDIR)/.tools/env
export TOOLS
BIN := $(TOOLS)/bin
PYTHON := $(TOOLS)-python/bin/python
SCRIPTS := .ci/run $(wildcard scripts/*.sh kind/*.sh kind/lib/*.sh policy/*.sh examples/*/*.sh)

.PHONY: help tools demo fs-demo test e2e fuzz mutants bench chaos image up down generate lint
.PHONY: package check-package check-alerts
.NOTPARALLEL:

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-14s %s\n", $$1, $$2}' Makefile

tools: ## Install the pinned tools under .tools/
	@scripts/tools.sh
	@$(if $(KUBERNETES_VERSION),scripts/tools.sh kubernetes)

demo: tools ## Play one incident without the gate, then with it
	@scripts/demo.sh

fs-demo: ## Play an injected "delete prod" on real files; needs only Rust
	@cargo run --locked --quiet --example fs-demo

test: tools ## Run every test, against a real API server on loopback
	@scripts/test.sh $(ARGS)

e2e: tools ## Run the cluster tests against the image and the chart, with running pods
	@scripts/e2e.sh $(ARGS)

fuzz: tools ## Run the seeded tests on FUZZ_SCALE times their usual inputs
	PATH="$(BIN):$$PATH" FUZZ_SCALE=$(or $(FUZZ_SCALE),100) cargo test --locked --no-fail-fast --lib --test suite -- fuzz:: $(ARGS)

mutants: tools ## Break each guard in turn, and check that a test notices
	cargo install --quiet --locked --debug --root "$(TOOLS)-mutants" cargo-mutants@27.1.0
	PATH="$(BIN):$(TOOLS)-mutants/bin:$$PATH" "$(PYTHON)" -B scripts/mutants $(ARGS)

bench: tools ## Measure the release build
	@scripts/bench.sh $(ARGS)

chaos: tools ## Kill, starve and flood the gate, and check that it keeps its promises
	@scripts/chaos.sh $(ARGS)

image: tools ## Write target/image.tar, tagged localhost/blastgate:dev
	@scripts/image.sh

package: tools ## Write the crate and the chart to target/package/
	@scripts/package.sh

check-package: tools ## Install those outside the checkout, and play the demo with them
	@scripts/check-package.sh

check-alerts: ## Test the alert rules; needs Prometheus's promtool
	promtool test rules tests/alerts/firing.yaml

up: tools ## Leave a cluster running with the gate installed
	@scripts/up.sh

down: ## Remove that cluster
	@kind/cluster.sh down

generate: tools ## Regenerate the CRDs and the default policy's module
	PATH="$(BIN):$$PATH" policy/build.sh
	scripts/generate.sh

lint: tools ## Check formatting, lints and generated files
	cargo fmt --check
	"$(BIN)/opa" check --strict policy examples/policy
	"$(BIN)/regal" lint policy examples/policy
	PATH="$(BIN):$$PATH" policy/build.sh --check
	"$(BIN)/shellcheck" --external-sources --source-path=SCRIPTDIR $(SCRIPTS)
	PATH="$(BIN):$$PATH" actionlint .github/workflows/*.yaml examples/coding-agent/workflow.yaml
	"$(PYTHON)" -m ruff format --check --no-cache .
	"$(PYTHON)" -m ruff check --no-cache .
	"$(PYTHON)" -m mypy --strict --cache-dir=/dev/null scripts tests/chaos
	scripts/agent-env.sh
	"$(PYTHON)" -m mypy --strict --cache-dir="$(TOOLS)-agent/mypy" --python-executable="$(TOOLS)-agent/bin/python" examples/incident-agent/src
	scripts/check-chart.sh
	"$(BIN)/cargo-deny" --locked check licenses sources bans
	scripts/check-page.sh
	cargo clippy --locked --all-targets -- -D warnings
	scripts/generate.sh --check
