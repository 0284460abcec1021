//go:build interop

package web

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"example.com/warren/test/harness"
	"example.com/warren/warrentest"
	"example.com/warren/zk"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type browser struct {
	*testing.T
	ctx    context.Context
	server *warrentest.Server
	url    string
}

func startBrowser(t *testing.T) browser {
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatal("install Debian's chromium: ", err)
	}
	port := harness.NewPort(t)
	server := warrentest.Start(t, warrentest.Setting("admin.enableServer", "true"), warrentest.Setting("admin.serverPort", fmt.Sprint(port.Number)))
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.StartTimeout(harness.Patience))
	ctx, stopAllocator := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, stop := chromedp.NewContext(ctx)
	harness.Must(t, chromedp.Do(ctx, chromedp.EmulateViewport(1180, 740)))
	messages, drained := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(drained)
		for message, err := range messages {
			// Refused calls are logged under "network", and the tests cause some.
			if err == nil && (message.IsException() || message.Type == "error" && message.Source != "network") {
				t.Errorf("the page logged %s", message)
			}
		}
	}()
	t.Cleanup(func() {
		stop()
		stopAllocator()
		<-drained
	})
	return browser{t, ctx, server, "http://" + port.Addr() + "/"}
}

func (b browser) connect(options ...zk.Option) *zk.Client {
	client := must(zk.Connect(b.Context(), b.server.Hosts(), options...))
	b.Cleanup(func() { client.Close() })
	return client
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, harness.Patience)
	defer cancel()
	harness.Must(b.T, chromedp.Do(ctx, steps...))
}

// open loads the page anew, as from a bookmark.
func (b browser) open(route string) {
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(b.url+route))
}

// press sends a key's text with its going down, as a keyboard does, so that the page can cancel both.
// chromedp.KeyEvent sends the text apart.
func (b browser) press(keys string) {
	for _, key := range keys {
		events := kb.Encode(key)
		events[0].Text = events[1].Text
		must(chromedp.Call(b.ctx, input.DispatchKeyEvent, *events[0]))
		must(chromedp.Call(b.ctx, input.DispatchKeyEvent, *events[len(events)-1]))
	}
}

func (b browser) click(selector string) { b.do(chromedp.Click(chromedp.CSS(selector))) }

// await waits until a JavaScript expression is true.
func (b browser) await(format string, args ...any) {
	b.Helper()
	expression := "Boolean(" + fmt.Sprintf(format, args...) + ")"
	for deadline := time.Now().Add(harness.Patience); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if done, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](expression)); done { // It fails during a reload.
			return
		}
	}
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.body.innerText"))
	b.Fatalf("never true: %s (%v). The page says:\n%.3000s", expression, err, text)
}

func (b browser) see(selector, text string) {
	b.Helper()
	b.await(`[...document.querySelectorAll(%q)].some(e => e.checkVisibility() && e.textContent.includes(%q))`, selector, text)
}

func (b browser) seeNo(selector, text string) {
	b.Helper()
	b.await(`![...document.querySelectorAll(%q)].some(e => e.checkVisibility() && e.textContent.includes(%q))`, selector, text)
}

func (b browser) screenshot(name string) {
	if dir := os.Getenv("WARREN_SCREENSHOTS"); dir != "" {
		for _, theme := range []string{"dark", "light"} {
			must(chromedp.Run(b.ctx, chromedp.Evaluate[string](fmt.Sprintf("document.documentElement.dataset.theme = %q", theme))))
			harness.Must(b.T, os.WriteFile(filepath.Join(dir, name+"-"+theme+".png"), must(chromedp.Run(b.ctx, chromedp.CaptureScreenshot())), 0o600))
		}
	}
}
