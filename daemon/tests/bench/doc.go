// Package bench measures the built programs against floors that are measured in the same run.
//
// Every figure is a ratio of medians, from runs that take turns, so that both sides meet the same
// load. Nothing here asserts a speed: `make bench` prints each ratio beside its target.
package bench
