package main

import (
	"bytes"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/faultline/faultline/internal/format/store"
	"github.com/faultline/faultline/internal/page/coverage"
	"github.com/faultline/faultline/internal/page/serve"
)

// TestReportsInEachBrowser uses stored runs, so that it starts no cluster and each browser only once.
func TestReportsInEachBrowser(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]starter{"Chromium": startChromium, "Firefox": startFirefox} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPage(t, start)
			s := newShelf(t)
			for _, test := range []struct {
				name string
				run  func(page, shelf)
			}{
				{"reload", testReload}, {"back", testBack}, {"example", testExample}, {"links", testLinks},
				{"filters", testFilters}, {"faults", testFaults}, {"charts", testCharts}, {"paging", testPaging},
				{"served", testServed}, {"phone", testPhone},
			} {
				t.Run(test.name, func(t *testing.T) { test.run(page{t, p.browser, p.downloads}, s) })
			}
		})
	}
}

// A shelf is a store that is also served. It has the run of [staleRun], and some that the first release stored.
type shelf struct{ dir, server string }

func (s shelf) file(run string) string   { return fileURL(filepath.Join(s.dir, run, "report.html")) }
func (s shelf) served(run string) string { return s.server + "/files/" + run + "/report.html" }

func newShelf(t *testing.T) shelf {
	dir := t.TempDir()
	must(t, os.CopyFS(filepath.Join(dir, "stale"), staleRun()))
	for _, run := range []string{"cycle", "lost", "killed"} {
		must(t, os.CopyFS(filepath.Join(dir, run), os.DirFS("../../internal/compat/testdata/runs/1/"+run)))
	}
	for _, run := range []string{"stale", "cycle", "lost"} {
		if out, err := command(t, false, "report "+filepath.Join(dir, run)).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
	}
	must(t, os.WriteFile(filepath.Join(dir, "hunt.html"), huntPage(t), 0o644))
	root, err := os.OpenRoot(dir)
	must(t, err)
	t.Cleanup(func() { _ = root.Close() })
	server := httptest.NewServer(serve.Handler(root, true))
	t.Cleanup(server.Close)
	return shelf{dir, server.URL}
}

// huntPage has lines as long as a server's log gives. Each ends with a token that is wider than a phone.
func huntPage(t *testing.T) []byte {
	long := strings.Repeat("* WARN the request for partition * timed out, ", 4) + strings.Repeat("0123456789abcdef", 10)
	page, err := coverage.Page(&store.Hunt{
		System: "mydb", Verdict: "unknown", Troubles: map[string]int{long: 1},
		Workloads: map[string]*store.Choice{"set": {Trials: 2, Tested: 1}},
		Faults:    map[string]*store.Choice{"kill": {Trials: 2, Tested: 1, Steps: 1200}},
		Settings:  map[string]*store.Choice{"set compaction-batch-limit=1": {Trials: 1}},
		Findings:  []*store.Finding{{Kind: store.Crash, Type: long, Summary: long, Dir: "stale"}},
		Classes:   []*store.SignalClass{{Kind: "log", Text: long, Struck: map[string]int{"kill": 3}}},
	})
	must(t, err)
	return page
}

// view describes all that the reader has chosen, as each part of the page shows it.
func (p page) view() string {
	p.Helper()
	menus := eval[[]string](p, `[...document.querySelectorAll("select")].map(menu => menu.value)`)
	return fmt.Sprintf("%q\n%s", menus, p.text("h1, #witness, #picked, #operations, .log mark"))
}

func (p page) showsView(want string) {
	p.Helper()
	if got := p.view(); got != want {
		p.Errorf("the view was\n%s\nand is now\n%s", want, got)
	}
}

// explore chooses example 3, a key and a zoom.
func (p page) explore() (view, address string) {
	p.Helper()
	p.choose("#example", kb.ArrowDown, kb.ArrowDown)
	p.choose("#filter-key", kb.ArrowDown, kb.ArrowDown, kb.ArrowDown)
	p.click("#zoom-out")
	p.shows("h1", "on key 2")
	address = p.address()
	if _, fragment, _ := strings.Cut(address, "#"); !strings.HasPrefix(fragment, "example=3&key=2&from=") {
		p.Errorf("the address is %s", address)
	}
	return p.view(), address
}

func testReload(p page, s shelf) {
	for _, report := range []string{s.file("stale"), s.served("stale")} {
		p.visit(report)
		view, address := p.explore()
		p.reload()
		p.showsView(view)
		p.visit(address)
		p.showsView(view)
		p.showsAtOnce("#timeline")
	}

	p.visit(s.file("stale"))
	plain := p.view()
	p.visit(s.file("stale") + "#example=99&key=%3Cb%3E&op=x&from=9&to=NaN&part=%")
	p.showsView(plain)
}

func testBack(p page, s shelf) {
	p.visit(s.served("stale"))
	view, address := p.explore()
	p.click("#served a")
	p.await(`document.querySelector("h1")?.textContent === "Runs"`)
	p.back(address)
	p.showsView(view)

	p.click("#witness a")
	if p.view() == view {
		p.Error("the link changed nothing")
	}
	p.back(address)
	p.showsView(view)
}

func testExample(p page, s shelf) {
	p.visit(s.file("stale"))
	p.shows("h1", "Stale read on key 0", "one of 5 keys that show it")
	p.shows("#kept", "3 examples from the 5 keys")
	p.choose("#filter-node", kb.ArrowDown)
	p.choose("#example", kb.ArrowDown)
	write, read := staleProof(1)
	if marked := p.text("#proof mark"); !strings.HasSuffix(marked, write+" witness\n"+read+" witness") || p.count("#proof mark") != 3 {
		p.Errorf("the proof is listed as %q", marked)
	}
	p.shows("#listed mark", write, read)
	p.shows("#in-view", "from 10.565 s to 12.239 s")
	p.shows(".log mark", "▶ stale read at 11.904 s")
	p.showsAtOnce("#example")

	p.click("#zoom-all")
	p.click("#marks a:last-child")
	p.shows("h1", "on key 2")
	p.choose("#timeline", "0", "+", "+", "+", "+")
	p.shows(".log mark", "▶ the middle of the timeline at 24.9")
	p.logsShow("second 24\n")
}

// logsShow wants a line to be the one before the mark in each log, and each log to be scrolled there.
func (p page) logsShow(line string) {
	p.Helper()
	const scrolledTo = `[...document.querySelectorAll(".log mark")].map(mark => {
		const [at, log] = [mark.getBoundingClientRect(), mark.closest(".log").getBoundingClientRect()];
		return at.top >= log.top && at.bottom <= log.bottom ? mark.parentElement.previousSibling.textContent + "\n" : "out of sight";
	})`
	got := eval[[]string](p, scrolledTo)
	if len(got) != 2 || !strings.HasSuffix(got[0], line) || !strings.HasSuffix(got[1], line) {
		p.Errorf("the logs are at %q, want %q", got, line)
	}
}

func testLinks(p page, s shelf) {
	const unlinked = `[...document.querySelectorAll("#answer :not(a), #operations :not(a)")]
		.flatMap(e => [...e.childNodes]).filter(node => node.nodeType === Node.TEXT_NODE).flatMap(node => node.data.match(/#\d+/g) ?? [])`
	for _, run := range []string{"cycle", "lost", "stale"} {
		p.visit(s.file(run))
		if numbers := eval[[]string](p, unlinked); len(numbers) > 0 {
			p.Errorf("in %s, %v are not links", run, numbers)
		}
	}
	_, read := staleProof(0)
	p.click(".lanes .culprit a")
	p.showsAtOnce("#picked", read, "read → 0 on key 0, by client 1 on n2")
	p.shows(".log mark", read+" began")

	p.click("#show a:last-child")
	p.showsAtOnce("details:focus summary", "n2/db.log")
	p.logsShow("second 1\n")

	// An operation's number is an address too, and finds its example.
	_, read = staleProof(2)
	p.visit(s.file("stale") + read)
	p.showsAtOnce("#picked", read)
	p.shows("h1", "on key 2")
	eval[string](p, `location.hash = "#99999"`)
	p.await(`document.getElementById("picked").textContent === "This page has no operation #99999."`)
}

func testFilters(p page, s shelf) {
	p.visit(s.file("stale") + "#key=0&node=n2&from=0.5&to=2.5")
	write, read := staleProof(0)
	p.shows("#proof", write, read)
	p.shows("#unfiltered", "would hide 2 of its operations", "charts and counts ignore the filters")

	// The write is n1's, and is still there to be clicked in the top lane.
	p.pointIn("#timeline", 0)
	at := eval[point](p, `(box => ({X: box.left + 120 + (box.width - 120) / 4, Y: box.top + 33}))(timeline.getBoundingClientRect())`)
	must(p.T, p.browser.mouse(1, stroke{at, at}))
	p.shows("#picked", write, "write 1")
}

func testFaults(p page, s shelf) {
	p.visit(s.file("stale"))
	p.shows("#answer", "Fault in force\nNone during these operations.\nFaults between\npause (n1 paused), from 1.3")
	p.shows("#faults .card:first-child", "Between the proof's operations")
	if p.count("#faults .culprit") > 0 {
		p.Error("a fault is marked as in force")
	}
	p.choose("#example", kb.ArrowDown)
	p.shows("#answer", "Fault in force\nkill (n1 killed), from 11.5")
	p.shows("#faults .culprit", "In force", "n1 killed")
}

func testCharts(p page, s shelf) {
	p.visit(s.file("stale"))
	const pictures = `[...document.querySelectorAll("canvas")].map(canvas => canvas.toDataURL())`
	whole, names := eval[[]string](p, pictures), p.text(".fault-names div")
	if names != "pause\nkill\npause\nkill" {
		p.Errorf("the charts name their bands %q", names)
	}
	from, to := p.pointIn("#throughput .u-over", 0.2), p.pointIn("#throughput .u-over", 0.4)
	must(p.T, p.browser.mouse(1, stroke{from, to}))
	for i, picture := range eval[[]string](p, pictures) {
		if picture == whole[i] {
			p.Errorf("picture %d did not zoom", i)
		}
	}
	if names := p.text(".fault-names div"); names != "kill\nkill" {
		p.Errorf("zoomed, the charts name their bands %q", names)
	}
	must(p.T, p.browser.mouse(2, stroke{from, from}))
	for i, picture := range eval[[]string](p, pictures) {
		if picture != whole[i] {
			p.Errorf("picture %d did not go back to the whole run", i)
		}
	}
}

func testPaging(p page, s shelf) {
	p.visit(s.file("stale") + "#key=4&node=n1&from=40&to=44")
	p.choose("#later", kb.Enter, kb.Enter, kb.Enter, kb.Enter)
	p.shows(`#later:focus[aria-disabled="true"]`, "Later")
	p.choose("#earlier", kb.Enter)
	p.shows("#earlier:focus ~ span", "16 to 30")
}

func testServed(p page, s shelf) {
	p.visit(s.file("stale"))
	if p.count("#served") > 0 {
		p.Error("the file links to a server")
	}
	for _, report := range []string{s.file("cycle"), s.served("cycle")} {
		p.visit(report)
		p.click("#command + button")
		p.await(`document.querySelector(".copied").textContent === "✓ Copied"`)
	}

	p.click("#served a:last-child")
	want, err := os.ReadFile(filepath.Join(s.dir, "cycle/history.jsonl"))
	must(p.T, err)
	p.eventually("the history was saved", func() bool {
		got, _ := os.ReadFile(filepath.Join(p.downloads, "cycle-history.jsonl"))
		return bytes.Equal(got, want)
	})

	p.visit(s.server + "/?q=write+skew")
	p.shows(".runs tbody", "write skew (G2-item)")
	p.click(".runs a")
	p.await(`document.querySelector("h1")?.textContent.includes("Write skew")`)
}

// layoutFaults lists what scrolls sideways, the words that are broken or off the screen, and the legends that cover titles.
const layoutFaults = `(() => {
	const faults = [];
	for (const e of document.querySelectorAll("html, .scroll, .log, .card")) {
		if (e.scrollWidth > e.clientWidth) faults.push(e.className + " scrolls sideways");
	}
	const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
	const range = new Range();
	while (texts.nextNode()) {
		if (texts.currentNode.parentElement.closest("script, .log, .strip")) continue;
		for (const word of texts.currentNode.data.matchAll(/\b\w{2,24}\b/g)) {
			range.setStart(texts.currentNode, word.index);
			range.setEnd(texts.currentNode, word.index + word[0].length);
			const boxes = [...range.getClientRects()].filter(box => box.width > 0);
			if (boxes.some(box => box.top !== boxes[0].top)) faults.push(word[0] + " is broken");
			if (boxes.some(box => box.left < 0 || box.right > innerWidth)) faults.push(word[0] + " is off the screen");
		}
	}
	for (const chart of document.querySelectorAll(".chart")) {
		const [title, legend, plot] = ["figcaption span", ".u-legend", "canvas"].map(s => chart.querySelector(s).getBoundingClientRect());
		if (legend.left < title.right && legend.top < title.bottom || legend.bottom > plot.top + 1) faults.push(chart.id + "'s legend covers something");
	}
	return faults;
})()`

func testPhone(p page, s shelf) {
	must(p.T, p.browser.resize(phoneWidth, screenHeight))
	for _, address := range []string{s.server, s.server + "/files/cycle/", s.server + "/files/hunt.html", s.served("cycle"), s.served("lost"), s.served("stale")} {
		p.visit(address)
		if faults := eval[[]string](p, layoutFaults); len(faults) > 0 {
			p.Errorf("%s: %q", address, faults)
		}
	}
	p.pointIn(".lanes", 0)
	p.showsAtOnce(".lanes .culprit", "read → 0", "client 1 on n2")

	p.visit(s.file("stale") + "#from=20&to=30")
	from, to := p.pointIn("#timeline", 0.9), p.pointIn("#timeline", 0.4)
	must(p.T, p.browser.touch(stroke{from, to}))
	p.await(`/from 2[56]\.\d+ s to 3[56]\.\d+ s/.test(document.getElementById("in-view").textContent)`)

	// Fingers that spread to four times as far apart leave a quarter of the 100 operations.
	at := func(share float64) point { return p.pointIn("#timeline", share) }
	must(p.T, p.browser.touch(stroke{at(0.5), at(0.35)}, stroke{at(0.6), at(0.75)}))
	p.await(`/^2[3-7] operations/.test(document.getElementById("in-view").textContent)`)
}
