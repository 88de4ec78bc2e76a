package main

import (
	"context"
	"fmt"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	cdplog "github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

// A page is a report in a headless browser, on a laptop's screen.
type page struct {
	*testing.T
	ctx context.Context
}

func findBrowser(t *testing.T) string {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Skip("Chromium is not installed; on Debian, apt-get install chromium")
	return ""
}

// open shows a file. The test fails if the page ever writes to the console, or makes a request.
func open(t *testing.T, file string) page {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(findBrowser(t)), chromedp.NoSandbox, chromedp.WSURLReadTimeout(time.Minute),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"), chromedp.Flag("disable-component-update", true))...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)

	address := (&url.URL{Scheme: "file", Path: file}).String()
	var mu sync.Mutex
	var heard []string
	err := chromedp.Listen(ctx, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *network.EventRequestWillBeSent:
			if !strings.HasPrefix(e.Request.URL, "data:") {
				heard = append(heard, e.Request.URL)
			}
		case *runtime.EventExceptionThrown:
			heard = append(heard, fmt.Sprintf("%+v", e.ExceptionDetails.Exception))
		case *runtime.EventConsoleAPICalled:
			heard = append(heard, fmt.Sprint("console.", e.Type))
		case *cdplog.EventEntryAdded:
			heard = append(heard, e.Entry.Text)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		mu.Lock()
		defer mu.Unlock()
		if !slices.Equal(heard, []string{address}) {
			t.Errorf("want only the request for the page itself, got %q", heard)
		}
	})
	p := page{t, ctx}
	p.do(chromedp.EmulateViewport(1366, 768), chromedp.Navigate(address))
	return p
}

func (p page) do(steps ...chromedp.Action[chromedp.Void]) {
	p.Helper()
	if err := chromedp.Do(p.ctx, steps...); err != nil {
		p.Fatal(err)
	}
}

// eval gives the page two frames in which to draw, and then evaluates an expression.
func eval[T any](p page, format string, args ...any) T {
	p.Helper()
	const drawn = "new Promise(go => requestAnimationFrame(() => requestAnimationFrame(go)))"
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](drawn+".then(() => "+fmt.Sprintf(format, args...)+")", chromedp.EvalAwaitPromise))
	if err != nil {
		p.Fatal(err)
	}
	return value
}

func (p page) text(selector string) string {
	p.Helper()
	return eval[string](p, `[...document.querySelectorAll(%q)].map(e => e.innerText ?? e.textContent).join("\n")`, selector)
}

func (p page) count(selector string) int {
	p.Helper()
	return eval[int](p, `document.querySelectorAll(%q).length`, selector)
}

func (p page) shows(selector string, phrases ...string) {
	p.Helper()
	text := p.text(selector)
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			p.Errorf("%s lacks %q:\n%.1500s", selector, phrase, text)
		}
	}
}

// showsAtOnce is shows, with no scrolling.
func (p page) showsAtOnce(selector string, phrases ...string) {
	p.Helper()
	p.shows(selector, phrases...)
	if !eval[bool](p, `(box => box.height > 0 && box.bottom <= 768 && box.right <= 1366)(document.querySelector(%q).getBoundingClientRect())`, selector) {
		p.Errorf("%s is not on the first screen", selector)
	}
}

// choose picks a menu's item by keyboard.
func (p page) choose(selector, keys string) {
	p.Helper()
	p.do(chromedp.Focus(selector), chromedp.KeyEvent(keys))
}
