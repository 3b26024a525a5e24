package api

import (
	"net/http"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/source"
)

func listSources(c call) error {
	tenant, err := c.tenant()
	if err != nil {
		return err
	}
	sources, err := c.engine.Sources(c.ctx(), c.query.Get("bus"), tenant)
	for i, s := range sources {
		sources[i] = c.visibleSource(s)
	}
	return answerPage(c, sources, "", err)
}

func getSource(c call) error {
	s, err := c.engine.Source(c.ctx(), c.param("name"))
	return answer(c, http.StatusOK, c.visibleSource(s), err)
}

// visibleSource shows fingerprints only to an admin. A secret may be short, and its fingerprint would confirm a guess.
func (c call) visibleSource(s resource.Source) resource.Source {
	if !c.caller.SeesURLs() {
		s.Fingerprints = nil
	}
	return s
}

func putSource(c call, body []byte) error {
	object, err := readObject(body)
	if err != nil {
		return err
	}
	settings, err := source.Parse(c.param("name"), object)
	if err != nil {
		return err
	}
	s, created, err := c.engine.PutSource(c.ctx(), c.param("name"), settings)
	return answer(c, putStatus(created), s, err)
}

func deleteSource(c call) error {
	s, err := c.engine.DeleteSource(c.ctx(), c.param("name"))
	return answer(c, http.StatusOK, s, err)
}

func getSourceStatus(c call) error {
	status, err := c.engine.SourceStatus(c.ctx(), c.param("name"))
	return answer(c, http.StatusOK, status, err)
}
