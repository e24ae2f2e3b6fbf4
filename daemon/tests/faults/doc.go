// Package faults tests the built daemon under crashes, bad disks, races and floods.
//
// Each test is seeded and quick. `make soak` runs the long form of each, and takes a SEED.
package faults
