// Package interop tests Warren with real ZooKeeper clients, and against Apache ZooKeeper itself.
// The tests need the build tag "interop" and the Debian packages that their failures name.
//
// With INTEROP_SERVER=apache they run on Apache instead, which tells a fault of Warren's from a
// fault of a test's.
package interop
