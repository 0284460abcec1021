package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"

	"github.com/chzyer/readline"
)

func (s *shell) prompt() string {
	return escapeControls(fmt.Sprintf("[zk: %s(%s) %d] ", s.hosts, promptStates[s.client.State()], len(s.history)))
}

func (s *shell) readTerminal(ctx context.Context) error {
	editor, err := readline.NewEx(&readline.Config{
		AutoComplete: completer{s}, HistoryLimit: savedLines, DisableAutoSaveHistory: true, HistorySearchFold: true,
	})
	if err != nil {
		return err
	}
	defer editor.Close()
	// The first prompt should show the outcome of connecting, if that comes soon.
	soon, cancel := context.WithTimeout(ctx, patience)
	failure := s.client.WaitConnected(soon)
	cancel()
	s.awaitEvents()

	s.printing.Lock()
	if failure != nil {
		s.note("Not connected yet: %v", failure)
	}
	// The editor's writer lifts the line being typed, and puts it back below the text.
	s.out.buffer.Reset(editor.Stdout())
	s.redrawPrompt = func() {
		editor.SetPrompt(s.prompt())
		editor.Refresh()
	}
	if s.HistoryFile != "" {
		lines, err := loadHistory(s.HistoryFile)
		for _, line := range lines {
			_ = editor.SaveHistory(escapeControls(line)) // In memory, which cannot fail.
		}
		s.dropHistoryOn(err)
	}
	s.printing.Unlock()

	for !s.done {
		editor.SetPrompt(s.prompt())
		line, err := editor.Readline()
		switch {
		case errors.Is(err, readline.ErrInterrupt) || err == nil && line == "":
			continue
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		_ = editor.SaveHistory(line)
		if s.HistoryFile != "" {
			s.printing.Lock()
			s.dropHistoryOn(saveHistory(s.HistoryFile, line))
			s.printing.Unlock()
		}
		interruptible, stop := signal.NotifyContext(ctx, os.Interrupt)
		s.runLine(interruptible, line)
		stop()
	}
	return nil
}

func (s *shell) dropHistoryOn(err error) {
	if err != nil {
		s.note("History will not be saved: %v", err)
		s.HistoryFile = ""
	}
}
