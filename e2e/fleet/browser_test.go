package fleet

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"krikri/controller/publish"
	"krikri/protocol/operator"
)

func (f *fleet) openPage(t *testing.T) *tab {
	b := openTab(t)
	b.open(f.do("web").line())
	b.await("location.pathname + document.title", "/Fleet")
	return b
}

// These tests take turns, since a browser is heavy.

func TestThePageFitsEachScreenAndTheme(t *testing.T) {
	f := newFleet(t)
	b := f.openPage(t)
	b.shows("No host is enrolled yet")
	b.photograph("empty")
	f.showcase(600, 2)
	failed := decode[operator.Recap](f.do("recap", "--json")).Failures[0].Hosts[0]
	for _, screen := range []struct {
		name, scheme, ground string
		width                int64
	}{{"light", "light", "rgb(246, 246, 243)", 1280}, {"dark", "dark", "rgb(18, 20, 22)", 1280}, {"phone", "light", "rgb(246, 246, 243)", 360}} {
		b.view(screen.width, 800, screen.scheme)
		for _, page := range []struct{ name, path, text string }{
			{"fleet", "/", "nginx : Check the configuration"},
			{"hosts", "/hosts?state=failed", failed},
			{"host", "/hosts/" + failed, "History"},
			{"run", "/hosts/" + failed + "/runs/R3", "+ quic_retry on;"},
			{"releases", "/releases", "site 3"},
			{"rollout", "/releases/3", "Wave 4 under way"},
			{"login", "/login", "Operator token"},
		} {
			b.open(f.url() + page.path)
			b.shows(page.text)
			b.photograph(page.name + "-" + screen.name)
			what := page.name + ", " + screen.name
			equal(t, what+": the background", b.eval("getComputedStyle(document.documentElement).backgroundColor"), screen.ground)
			equal(t, what+": it scrolls sideways", b.eval("document.documentElement.scrollWidth > innerWidth"), "false")
			equal(t, what+": what it loads from elsewhere", b.eval(`performance.getEntriesByType("resource").map(r => r.name).filter(n => !n.startsWith(location.origin))`), "")
		}
	}
	b.open(f.url())
	b.do(chromedp.Click("#theme"), chromedp.Reload())
	b.await("getComputedStyle(document.documentElement).backgroundColor", "rgb(18, 20, 22)")
	equal(t, "the tones that have a shape of their own", b.eval(`new Set([...document.querySelectorAll(".shapes path")].map(p => p.getAttribute("d"))).size`), "7")
}

func TestTheMapOfTenThousandHostsWorksByKeyboard(t *testing.T) {
	if *onPostgres {
		t.Skip("it is a test of the browser, and slow to set up")
	}
	f := newFleet(t)
	b := f.openPage(t)
	f.showcase(10_000, 0)
	b.open(f.url())
	b.shows("of 10,000 hosts are up to date")
	b.photograph("fleet-10000")
	equal(t, "the hosts on the map", b.eval(`[...document.querySelectorAll(".map")].reduce((n, map) => n + map.dataset.states.length, 0)`), "10000")
	equal(t, "the page has under 1000 elements", b.eval(`document.querySelectorAll("*").length < 1000`), "true")
	equal(t, "the first host is drawn", b.eval(`document.querySelector(".map").getContext("2d").getImageData(0, 0, 6, 6).data.some(n => n)`), "true")

	for range 30 {
		b.press("\t")
		if b.eval("document.activeElement.tagName") == "CANVAS" {
			break
		}
	}
	b.await("pointed.value", "app0001 · ")
	b.press(kb.ArrowRight + kb.ArrowRight)
	b.await("pointed.value", "app0003 · ")
	troubled := decode[operator.Hosts](f.do("hosts", "app*:!app0001:!app0002:!app0003", "--state", "failed,held,silent", "--json")).Hosts[0]
	b.press("n")
	b.await("pointed.value", troubled.Name+" · "+string(troubled.State))
	b.press("\r")
	b.await("document.title", troubled.Name)
	b.press("gh")
	b.shows("1–100 of 10,000 hosts")
	b.press("/")
	b.await("document.activeElement.id", "find")
	b.eval(`document.activeElement.value = ""`) // chromedp types a key's letter even if the page has taken the key
	b.press("db0599\r")
	b.shows("1 host", "db0599")
	b.view(360, 800, "dark")
	b.open(f.url())
	b.photograph("fleet-10000-phone")
}

func TestARolloutIsFollowedLiveUntilTheTokenIsRevoked(t *testing.T) {
	f := newFleet(t)
	b := openTab(t)
	hosts := []*host{f.enroll("web1"), f.enroll("web2"), f.enroll("web3")}
	f.publishWith(site("@web2 fail no space", "web1", "web2", "web3"), publish.Options{Waves: "1"})
	b.open(f.url() + "/releases/1")
	b.await("document.activeElement.name", "token")
	b.press(f.do("operator", "add", "viewer").line() + "\r")
	b.shows("Wave 1 under way", "Wave 2 to come", "0 of 3 hosts")
	equal(t, "what a script sees of the cookie", b.eval("document.cookie"), "")
	b.eval(`(window.same = true, document.querySelector('#stages a[href="/hosts/web3"]').focus())`)
	hosts[0].run().want(0)
	hosts[1].run().want(2)
	b.shows("Wave 1 over", "Wave 2 halted", "Halted: wave 2 of 3", "no space", "krikri-controller resume 1")
	b.photograph("halted")
	equal(t, "the page and its focus", b.eval("[window.same, document.activeElement.textContent]"), "true,web3")

	f.stop()
	b.shows("The controller does not answer")
	f.start()
	b.await("stale.hidden", "true")
	f.do("operator", "revoke", "viewer").want(0)
	b.shows("Operator token")
}

func TestAHostsTextStaysText(t *testing.T) {
	const name, markup = `<img%20src=x>"'&#?`, `</pre></title><script>window.ran=1</script><img src=x onerror="window.ran=1">`
	f := newFleet(t)
	b := f.openPage(t)
	h := f.enroll(name)
	f.publish(site("fail "+markup, name))
	h.run().want(2)
	h.do("disable", markup).want(0)
	h.run().want(0)
	run := decode[operator.History](f.do("history", name, "--json")).Runs[0].ID
	page := "/hosts/" + url.PathEscape(name)
	for _, path := range []string{"/", "/hosts", page, page + "/runs/" + run, "/releases/1", "/hosts?fact=" + url.QueryEscape(markup)} {
		b.open(f.url() + path)
		b.shows(strings.Split(markup, "=")[0])
		equal(t, path+": whether markup ran or was drawn", b.eval(`[window.ran, document.querySelector("main img, main script")]`), ",")
	}
	b.open(f.url())
	b.do(chromedp.Focus(".map"))
	b.press(kb.Home)
	b.await("pointed.value", name)
	b.press("\r")
	b.await("document.title", fmt.Sprint(name, " · Krikri"))
}
