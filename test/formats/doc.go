// Package formats keeps data directories as released versions wrote them, and
// checks that this one still reads them.
package formats
