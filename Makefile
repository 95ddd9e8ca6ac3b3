.PHONY: build demo test test-hosts lint packages

# More flags for go test, such as -race.
TESTFLAGS ?=

build:
	CGO_ENABLED=0 go build -o bin/ ./...

demo:
	sh examples/demo

# The end-to-end tests build the programs, which Go's cache of results cannot see.
test:
	go test -count=1 $(TESTFLAGS) ./...

# These need root. They boot disposable systemd hosts, and install what that takes.
test-hosts: FILES = $(shell grep -rl '^//go:build hosts' --include='*_test.go' .)
test-hosts:
	go test -count=1 $(TESTFLAGS) -tags hosts -timeout 30m \
		-run "^($$(sed -n 's/^func \(Test[A-Za-z0-9_]*\).*/\1/p' $(FILES) | paste -sd '|'))$$" $(sort $(dir $(FILES)))

lint:
	test -z "$$(gofmt -l . | tee /dev/stderr)"
	go vet -tags hosts ./...
	golangci-lint run ./...

packages:
	packaging/build dist
