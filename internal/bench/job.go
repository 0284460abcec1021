package bench

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"
)

// Job is one whole run of a workload, from creating its nodes to deleting them.
type Job struct {
	Workload string
	Shape
	Load
	// Keep leaves the nodes on the server.
	Keep bool
}

// report is a Job's output. Its JSON names are part of the command's interface.
type report struct {
	Workload string `json:"workload"`
	Kept     string `json:"kept,omitempty"`
	Result
	*Outage
}

// Run does the job and prints what it measured.
func (j Job) Run(ctx context.Context, out io.Writer, asJSON bool) (err error) {
	j.Servers = withDefaultPort(j.Servers)
	if err := j.Load.validate(); err != nil {
		return err
	}
	switch j.Workload {
	case "mix", "create", "fill":
	case "watch":
		j.Nodes = 1
	case "pause":
		j.Nodes = j.Connections
	default:
		return fmt.Errorf("unknown workload %q: choose mix, create, fill, watch or pause", j.Workload)
	}
	tree, err := NewTree(j.Shape)
	if err != nil {
		return err
	}
	r := report{Workload: j.Workload}
	if j.Keep {
		r.Kept = tree.Root()
	} else {
		defer func() { err = errors.Join(err, tree.Remove(context.WithoutCancel(ctx), j.Load)) }()
	}
	if err := j.measure(ctx, tree, &r); err != nil {
		return err
	}
	if asJSON {
		err = json.NewEncoder(out).Encode(r)
	} else {
		_, err = io.WriteString(out, r.text())
	}
	if r.Outage != nil {
		err = errors.Join(err, r.Err())
	}
	return err
}

func withDefaultPort(servers []string) []string {
	var addresses []string
	for _, server := range servers {
		if server = strings.TrimSpace(server); server == "" {
			continue
		}
		if _, _, err := net.SplitHostPort(server); err != nil {
			server = net.JoinHostPort(strings.Trim(server, "[]"), "2181")
		}
		addresses = append(addresses, server)
	}
	return addresses
}

func (j Job) measure(ctx context.Context, tree *Tree, r *report) (err error) {
	if j.Workload == "create" {
		r.Result, err = tree.Grow(ctx, j.Load)
		return err
	}
	filling := j.Load
	if j.Workload != "fill" {
		filling.Connections, filling.Depth = 8, 64
	}
	if r.Result, err = tree.Fill(ctx, filling); err != nil {
		return err
	}
	switch j.Workload {
	case "mix":
		r.Result, err = tree.Mix(ctx, j.Load)
	case "watch":
		r.Result, err = tree.FanOut(ctx, j.Load)
	case "pause":
		r.Outage = new(Outage)
		r.Result, *r.Outage, err = tree.Pause(ctx, j.Load, nil)
	}
	return err
}

func (r report) text() string {
	short := func(d time.Duration) time.Duration { return d.Round(time.Microsecond) }
	unit := "requests"
	if r.Workload == "watch" {
		unit = "rounds"
	}
	text := fmt.Sprintf("%s: %d %s in %v, %.0f/s\nlatency: median %v, p99 %v, max %v\nelections: %d\n",
		r.Workload, r.Requests, unit, short(r.Elapsed), r.Rate, short(r.Median), short(r.P99), short(r.Max), r.Elections)
	if o := r.Outage; o != nil {
		text += fmt.Sprintf("longest gap: %v\ndisconnects: %d, expired sessions: %d\nlost writes: %d, repeated writes: %d\n",
			short(o.LongestGap), o.Disconnects, o.Expired, o.Lost, o.Repeated)
	}
	if r.Kept != "" {
		text += "kept: " + r.Kept + "\n"
	}
	return text
}
