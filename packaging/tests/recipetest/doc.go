//go:build recipes || system

// Package recipetest tests the recipes for actions, as they are shipped, through a real daemon and
// with the real programs. The system tests use its servers too.
//
// `make test-recipes` installs the pinned versions and runs the tests. After that, as root:
//
//	go test -tags recipes ./packaging/tests/recipetest -run TestName
package recipetest
