export PATH := $(CURDIR)/.tools/bin:$(PATH)

# The remote, without credentials, so that `furrow init` can name the action.
ORIGIN = $(shell git remote get-url origin 2>/dev/null | sed -E 's|//[^/]*@|//|')

DEMO_TOOLS := terraform terragrunt
LINT_TOOLS := golangci-lint actionlint
TEST_TOOLS := $(DEMO_TOOLS) opentofu terragrunt-0.85.1 terragrunt-0.67.16 \
	terraform-provider-archive terraform-provider-aws terraform-provider-local terraform-provider-random \
	git-lfs openapi act actionlint conftest goreleaser moto dynalite webhooks-examples gitlab-ci-local rsync

.PHONY: help build test race soak lint demo bench tools

help: ## Print this list
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "  make %-6s %s\n", $$1, $$2 }' Makefile

build: ## Build bin/furrow
	go build -ldflags '-X github.com/furrow-ci/furrow/cli.origin=$(ORIGIN)' -o bin/furrow ./cmd/furrow

# With the flags of a release, the tests, the linters and every clone share one build cache.
test lint: export CGO_ENABLED := 0
test race lint: export GOFLAGS += -trimpath

# golangci-lint caches its findings with their paths, and misjudges those of a clone that is gone.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/lint-cache

test: ## Run every test, with real Terraform, OpenTofu and Terragrunt
	@scripts/tools $(TEST_TOOLS)
	go test -vet=off -run '^TestHistories$$' ./internal/simulation
	bash -o pipefail -c 'go test -json -vet=off -parallel 4 -timeout 45m -skip "^TestHistories$$" ./... | go run ./internal/testrig/progress'

race: ## Run the concurrent parts under Go's race detector; needs a C compiler
	go test -race -vet=off -run '^TestHistories$$' ./internal/simulation -histories 300
	go test -race -vet=off -run '^(TestParallelApplies.*|TestJobsThatStartTogether.*|TestRules)$$/^file$$' ./internal/job ./internal/pull/store ./lockstore

soak: ## Hunt races for longer than the tests do
	@scripts/tools dynalite
	go test ./lockstore -run TestContenders -rounds 200
	go test ./internal/simulation -run TestKnownRacesAreFound -races -v

lint: ## Run gofmt, go vet, golangci-lint and actionlint
	@scripts/tools $(LINT_TOOLS)
	@unformatted=$$(gofmt -l $$(go list -f '{{.Dir}}' ./...)); \
		test -z "$$unformatted" || { echo "run gofmt -w on:" $$unformatted >&2; exit 1; }
	go vet ./...
	.tools/bin/golangci-lint run --allow-parallel-runners
	.tools/bin/actionlint examples/github/*.yml .github/workflows/*.yml

demo: build ## Plan a change to a scratch repository; needs no cloud
	@scripts/tools $(DEMO_TOOLS)
	@scripts/demo

bench: build ## Time furrow against the bare tools; takes a few minutes
	@scripts/tools $(TEST_TOOLS)
	PATH="$(CURDIR)/bin:$$PATH" go run ./bench $(BENCH)
ifndef BENCH
	go test -run '^$$' -bench 'Apply$$' -benchtime 5x ./internal/job
	go test -run '^$$' -bench 'Scripts$$' -benchtime 1x -count 5 ./e2e
endif

tools: ## Install every pinned tool into .tools
	@scripts/tools $(TEST_TOOLS) $(LINT_TOOLS)
