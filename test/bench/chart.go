package main

import (
	"errors"
	"fmt"
	"html"
	"os"
	"slices"
	"strings"
)

// The chart paints its own background, because a page's theme may differ from the system's.
const chartStyle = `<style>
text{font:13px system-ui,sans-serif;fill:#1f2328}.page{fill:#fff}.bar{fill:#2a6fdb}line{stroke:#1f2328}
@media(prefers-color-scheme:dark){text{fill:#e6edf3}.page{fill:#0d1117}.bar{fill:#4d94ff}line{stroke:#e6edf3}}
</style>`

func (r *results) writeChart(path string) error {
	chart, err := r.chart()
	if err != nil {
		return err
	}
	return os.WriteFile(path, []byte(chart), 0o644)
}

// chart draws a bar from zero for each ratio.
func (r *results) chart() (string, error) {
	const width, left, longest, top, pitch = 860, 350, 430, 62, 26
	rows := slices.DeleteFunc(slices.Clone(r.comparisons), func(c *comparison) bool { return c.ratio() == 0 })
	if len(rows) == 0 {
		return "", errors.New("no chart: no row has figures for both Warren and Apache")
	}
	most := 1.0
	for _, c := range rows {
		most = max(most, c.ratio())
	}
	x := func(ratio float64) float64 { return left + longest*ratio/most }
	bottom := top + pitch*len(rows)

	var svg strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	const title = "How many times better Warren is than Apache ZooKeeper"
	line(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" width="%[1]d" role="img">`, width, bottom+16)
	line(`<title>%s</title>%s<rect class="page" width="100%%" height="100%%" rx="6"/>`, title, chartStyle)
	line(`<text x="16" y="28" style="font-size:16px;font-weight:600">%s</text>`, title)
	for n, c := range rows {
		y, label := top+pitch*n, c.title
		if c.servers > 1 {
			label += fmt.Sprintf(", %d servers", c.servers)
		}
		line(`<text x="%d" y="%d" text-anchor="end">%s</text>`, left-10, y+17, html.EscapeString(label))
		line(`<rect class="bar" x="%d" y="%d" width="%.1f" height="17"/>`, left, y+4, x(c.ratio())-left)
		line(`<text x="%.1f" y="%d">%s</text>`, x(max(c.ratio(), 1))+6, y+17, formatRatio(c.ratio()))
	}
	line(`<line x1="%.1f" x2="%[1]f" y1="%d" y2="%d" stroke-dasharray="3 3"/>`, x(1), top-4, bottom)
	line(`<text x="%.1f" y="%d" text-anchor="middle">Apache = 1</text></svg>`, x(1), top-9)
	return svg.String(), nil
}
