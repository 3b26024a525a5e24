//go:build linux

package endtoend

import (
	"encoding/xml"
	"fmt"
	"math"
	"strings"
	"testing"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

type point struct {
	subscriptions int
	rate          float64
}

// plot draws the rate from zero up, against subscriptions on a logarithmic scale, with the relay's as a level.
func plot(points []point, relay float64) []byte {
	const left, right, top, bottom, inset = 70.0, 690.0, 70.0, 320.0, 40.0
	const busColor, relayColor = "#1f6feb", "#bc4c00"
	highest := relay
	for _, p := range points {
		highest = max(highest, p.rate)
	}
	step := gridStep(highest / 5)
	ceiling := step * math.Ceil(highest*1.1/step)
	first, last := float64(points[0].subscriptions), float64(points[len(points)-1].subscriptions)
	x := func(n int) float64 {
		return left + inset + (right-left-2*inset)*math.Log(float64(n)/first)/math.Log(last/first)
	}
	y := func(rate float64) float64 { return bottom - (bottom-top)*rate/ceiling }

	var svg []byte
	draw := func(format string, args ...any) { svg = fmt.Appendf(svg, format+"\n", args...) }
	label := func(x, y float64, anchor, color, text string) {
		draw(`<text x="%.1f" y="%.1f" text-anchor=%q fill=%q>%s</text>`, x, y, anchor, color, text)
	}
	number := func(n float64) string { return message.NewPrinter(language.English).Sprintf("%.0f", n) }

	draw(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 380" font-family="system-ui, sans-serif" font-size="13" role="img">`)
	draw(`<title>Deliveries a second against the number of subscriptions</title>`)
	draw(`<rect width="720" height="380" rx="8" fill="#fff"/>`)
	draw(`<text x="%v" y="28" font-size="16" font-weight="600" fill="#1f2328">Deliveries a second</text>`, left)
	label(left, 50, "start", busColor, "● eventbus, syncing every write")
	label(left+240, 50, "start", relayColor, "- - a relay that stores nothing: "+number(relay))
	for rate := 0.0; rate <= ceiling; rate += step {
		draw(`<path d="M%v %.1fH%v" stroke="#e4e8ec"/>`, left, y(rate), right)
		label(left-8, y(rate)+4, "end", "#59636e", number(rate))
	}
	draw(`<path d="M%v %.1fH%v" stroke=%q stroke-width="2" stroke-dasharray="6 5"/>`, left, y(relay), right, relayColor)
	var line []string
	for _, p := range points {
		at, away := x(p.subscriptions), 22.0
		if p.rate > relay {
			away = -12
		}
		line = append(line, fmt.Sprintf("%.1f,%.1f", at, y(p.rate)))
		draw(`<circle cx="%.1f" cy="%.1f" r="4" fill=%q/>`, at, y(p.rate), busColor)
		label(at, y(p.rate)+away, "middle", busColor, number(p.rate))
		label(at, bottom+20, "middle", "#59636e", number(float64(p.subscriptions)))
	}
	draw(`<polyline points=%q fill="none" stroke=%q stroke-width="2.5"/>`, strings.Join(line, " "), busColor)
	label((left+right)/2, bottom+44, "middle", "#59636e", "subscriptions")
	draw(`</svg>`)
	return svg
}

// gridStep rounds up to 1, 2 or 5 times a power of ten.
func gridStep(least float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(least)))
	for _, factor := range []float64{1, 2, 5} {
		if factor*power >= least {
			return factor * power
		}
	}
	return 10 * power
}

func TestPlotIsToScale(t *testing.T) {
	var svg struct {
		Circles []struct {
			X float64 `xml:"cx,attr"`
			Y float64 `xml:"cy,attr"`
		} `xml:"circle"`
	}
	check(t, xml.Unmarshal(plot([]point{{10, 8000}, {100, 4000}, {1000, 0}}, 9000), &svg))
	c := svg.Circles
	if len(c) != 3 || c[1].X-c[0].X != c[2].X-c[1].X || c[1].Y <= c[0].Y || c[1].Y-c[0].Y != c[2].Y-c[1].Y {
		t.Errorf("the points are at %v, want even steps to the right and down", c)
	}
}
