//go:build hosts

// Package hosttest tests the adapter against other people's programs: real agent hosts, the official
// TypeScript clients, the conformance suite and a browser. Tests that use our own SDK on both ends
// cannot show that those accept what we send.
//
// `make test-hosts` installs the pinned versions and runs the tests. After that, as root:
//
//	go test -tags hosts ./packaging/tests/hosttest -run TestName
package hosttest
