// Package integration tests capq through its public API against the emulator,
// in virtual time. Most tests run once for each kind.
package integration
