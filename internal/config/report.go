package config

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
)

// Report prints the settings in effect and those ignored.
func (c *Config) Report(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	list := func(title string, defaults bool) {
		fmt.Fprintln(table, title)
		for _, s := range c.effective {
			switch {
			case (s.Source == "default") != defaults:
			case defaults:
				fmt.Fprintf(table, "  %s=%s\n", s.Key, printable(s.Value))
			default:
				fmt.Fprintf(table, "  %s=%s\t(%s)\n", printable(s.Key), printable(s.Value), printable(s.Source))
			}
		}
	}
	list("Defaults in effect:", true)
	list("\nSettings in effect:", false)
	if len(c.ignored) > 0 {
		fmt.Fprintln(table, "\nIgnored:")
	}
	for _, i := range c.ignored {
		fmt.Fprintf(table, "  %s\t(%s)\t%s\n", printable(i.Key), printable(i.Source), i.Reason)
	}
	return table.Flush()
}

// printable quotes text if it holds anything that a terminal would act on or hide.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}
