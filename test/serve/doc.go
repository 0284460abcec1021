// Package serve tests `warren serve` as real processes. It needs only Go.
package serve
