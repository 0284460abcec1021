// Package web tests what operators look through: the web page in Chromium, the commands, and other projects' tools.
// Its tests need the build tag interop. With WARREN_SCREENSHOTS set to a directory they save each view there.
package web
