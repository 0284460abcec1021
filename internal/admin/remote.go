package admin

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"time"
)

const maxAnswer = 1 << 20

// Remote reaches servers through their client ports, which every operator knows and no setting closes.
type Remote struct {
	// Hosts is a connect string. A chroot is ignored.
	Hosts string
	TLS   *tls.Config
	// Timeout bounds each question, beside the time that a transfer takes.
	Timeout time.Duration
}

func (r Remote) addresses() (addresses []string, err error) {
	list, _, _ := strings.Cut(r.Hosts, "/")
	for entry := range strings.SplitSeq(list, ",") {
		if entry = strings.TrimSpace(entry); entry == "" {
			continue
		}
		if !strings.Contains(entry, ":") || strings.HasSuffix(entry, "]") {
			entry += ":2181"
		}
		if portOf(entry) < 0 {
			addresses = nil
			break
		}
		addresses = append(addresses, entry)
	}
	if addresses == nil {
		return nil, fmt.Errorf("cannot read the servers %q; write host:port[,host:port...], with an IPv6 address in brackets", r.Hosts)
	}
	return addresses, nil
}

func (r Remote) ask(ctx context.Context, address, question string, extra time.Duration) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout+extra)
	defer cancel()
	dial := new(net.Dialer).DialContext
	if r.TLS != nil {
		dial = (&tls.Dialer{Config: r.TLS}).DialContext
	}
	conn, err := dial(ctx, "tcp", address)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	context.AfterFunc(ctx, func() { conn.Close() })
	if _, err := io.WriteString(conn, question); err != nil {
		return "", err
	}
	text, err := io.ReadAll(io.LimitReader(conn, maxAnswer))
	if ctx.Err() != nil {
		return "", fmt.Errorf("no answer within %v", r.Timeout+extra)
	}
	return string(text), err
}

// Srvr returns one server's answer to srvr.
func (r Remote) Srvr(ctx context.Context, address string) (string, error) {
	return r.ask(ctx, address, "srvr", 0)
}

// report is what one address said.
type report struct {
	address string
	// ensemble has only the server's own row unless warren is set.
	ensemble Ensemble
	warren   bool
	err      error
}

// query starts with srvr, as Apache logs a warning for a word that it does not know.
func (r Remote) query(ctx context.Context, address string) report {
	text, err := r.ask(ctx, address, "srvr", 0)
	if err != nil {
		return report{address: address, err: err}
	}
	lines := map[string]string{}
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(line, ": ")
		lines[key] = strings.TrimSpace(value)
	}
	idle, version := strings.HasPrefix(text, notServing), lines["Zookeeper version"]
	if !idle && lines["Mode"] == "" {
		return report{address: address, err: errors.New("it does not answer srvr; is this the client port, and does it need --tls?")}
	}
	if idle || strings.Contains(version, "-warren-") {
		var e Ensemble
		if text, err := r.ask(ctx, address, ensembleWord, 0); err == nil && json.Unmarshal([]byte(text), &e) == nil && len(e.Members) > 0 {
			return report{address: address, ensemble: e, warren: true}
		}
	}
	own := Member{Self: true, Role: cmp.Or(lines["Mode"], roleNotServing), Zxid: lines["Zxid"], Voter: lines["Mode"] != "observer"}
	if count, err := strconv.Atoi(lines["Connections"]); err == nil {
		own.Clients = new(max(count-1, 0)) // The asker is no client.
	}
	return report{address: address, ensemble: Ensemble{Version: version, Members: []Member{own}}}
}

// TransferLeader moves the lead to a server or, for nil, to any other voter. It tries
// each address until one does it. Authorization is "" or "digest USER:PASSWORD".
func (r Remote) TransferLeader(ctx context.Context, to *uint64, authorization string) (Transfer, error) {
	reports, err := r.queryAll(ctx)
	if err != nil {
		return Transfer{}, err
	}
	request, err := json.Marshal(transferRequest{To: to, Authorization: authorization})
	if err != nil {
		return Transfer{}, err
	}
	var failures []error
	for _, report := range reports {
		var outcome Transfer
		if report.err == nil && !report.warren {
			report.err = errors.New("it is Apache ZooKeeper, which cannot hand the lead over; restart its leader instead")
		}
		if report.err == nil {
			text, err := r.ask(ctx, report.address, transferWord+string(request), transferPatience)
			if err = cmp.Or(err, json.Unmarshal([]byte(text), &outcome)); err != nil {
				// It may have acted, so no other server is asked.
				return Transfer{}, fmt.Errorf("%s: %w; `warren status` shows who leads now", report.address, err)
			}
			if outcome.Error == "" {
				return outcome, nil
			}
			report.err = errors.New(oneLine(outcome.Error))
		}
		failures = append(failures, fmt.Errorf("%s: %w", report.address, report.err))
	}
	return Transfer{}, errors.Join(failures...)
}
