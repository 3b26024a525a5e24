package api

import (
	"net/http"

	"github.com/eventbus/eventbus/internal/resource"
)

func listBuses(c call) error {
	all, err := c.choice("all", "true", "false")
	if err != nil {
		return err
	}
	buses, err := c.engine.Buses(c.ctx(), all == "true")
	return answerPage(c, buses, "", err)
}

func getBus(c call) error {
	b, err := c.engine.Bus(c.ctx(), c.param("bus"))
	return answer(c, http.StatusOK, b, err)
}

func putBus(c call, body []byte) error {
	const duration = `a duration such as "10m", "12h" or "7d"`
	name := c.param("bus")
	written := resource.Bus{Name: name}
	err := readFields(body,
		field{"retention", &written.Retention, duration},
		field{"maxbytes", &written.MaxBytes, "a whole number of bytes"},
		field{"shards", &written.Shards, "a whole number"},
		field{"dedupwindow", &written.DedupWindow, duration},
		// A bus that was read can be written back.
		field{"name", &written.Name, "text"}, field{name: "bytes"}, field{name: "subscriptions"}, field{name: "warnings"},
	)
	if err != nil {
		return err
	}
	if written.Name != name {
		return invalid("/name", "the name %.80q differs from the one in the path; leave it out", written.Name)
	}
	b, created, err := c.engine.PutBus(c.ctx(), name, written.BusSettings)
	return answer(c, putStatus(created), b, err)
}

func deleteBus(c call) error {
	b, err := c.engine.Bus(c.ctx(), c.param("bus"))
	if err != nil {
		return err
	}
	return answer(c, http.StatusOK, b, c.engine.DeleteBus(c.ctx(), b.Name))
}
