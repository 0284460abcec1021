// Package packaging tests what users install. Its tests need the build tag interop.
package packaging
