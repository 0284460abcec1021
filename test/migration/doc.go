// Package migration tests moving in, moving out, backup, restore and recovery
// with real processes. The tests that need Apache have the build tag interop.
package migration
