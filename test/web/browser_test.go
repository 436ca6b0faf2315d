// Package web tests the dashboard, in real Chromium where that matters.
package web

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/ostler-fleet/ostler/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// rebound is somebody's name that has been pointed at the server.
const rebound = "rebound.test"

// A browser reaches only loopback. It fails its test if a script throws, or the security policy stops anything.
type browser struct {
	t    testing.TB
	ctx  context.Context
	base string
}

func needChromium(t testing.TB) string {
	path, err := exec.LookPath("chromium")
	rig.Require(t, err == nil, "chromium")
	return path
}

func newBrowser(t testing.TB, s *rig.Site) *browser {
	b := &browser{t: t, base: s.Profile().URL}
	server, _ := url.Parse(b.base)
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(needChromium(t)), chromedp.DisableGPU, chromedp.WindowSize(1280, 800),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("host-resolver-rules", fmt.Sprintf("MAP %s %s, MAP * ~NOTFOUND, EXCLUDE 127.*", rebound, server.Hostname())),
		chromedp.WSURLReadTimeout(time.Minute))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 4*time.Minute)
	ctx, free := chromedp.NewExecAllocator(ctx, options...)
	b.ctx, _ = chromedp.NewContext(ctx)
	var listening sync.WaitGroup
	t.Cleanup(func() { _ = chromedp.Cancel(b.ctx); free(); cancel(); listening.Wait() })
	b.do()
	messages := chromedp.Console(b.ctx)
	listening.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			} else if !strings.Contains(m.Text, "Failed to load resource") && !strings.Contains(m.Text, "Cross-Origin-Opener-Policy") { // a refusal, which a test may want
				t.Errorf("the browser's console has: %s", m.Text)
			}
		}
	})
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func eval[T any](b *browser, script string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	if err != nil {
		b.t.Fatalf("%s: %v", script, err)
	}
	return value
}

func (b *browser) visit(address string) {
	b.t.Helper()
	if strings.HasPrefix(address, "/") {
		address = b.base + address
	}
	b.do(chromedp.Navigate(address))
}

// until waits for a script to give true, across changes of page.
func (b *browser) until(script string) {
	b.t.Helper()
	if !rig.Poll(func() bool {
		holds, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`document.readyState === "complete" && Boolean(`+script+`)`))
		return holds
	}) {
		b.t.Fatalf("gave up waiting until %s, at %s", script, eval[string](b, `location.href + "\n" + document.body.innerText`))
	}
}

// sees waits until an element shows some text.
func (b *browser) sees(selector, text string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`[...document.querySelectorAll(%q)].some(e => e.innerText.includes(%q))`, selector, text))
}

// press moves the focus to the control that has some text, and presses Enter.
func (b *browser) press(text string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`(e => (e?.focus(), e && e === document.activeElement))([...document.querySelectorAll("a, button, summary")].findLast(e => e.checkVisibility() && e.innerText.includes(%q)))`, text))
	b.do(chromedp.KeyEvent("\r"))
}

func (b *browser) typeIn(selector, text string) {
	b.t.Helper()
	b.do(chromedp.SendKeys(chromedp.CSS(selector), text))
}

func (b *browser) emulate(width int64, scheme string) {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(width, 760))
	media := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}
	if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, media); err != nil {
		b.t.Fatal(err)
	}
}

func (b *browser) photograph(path string) {
	b.t.Helper()
	png, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	if err == nil {
		err = os.WriteFile(path, png, 0o644)
	}
	if err != nil {
		b.t.Fatal(err)
	}
}
