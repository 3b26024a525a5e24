package api

import "github.com/go-chi/chi/v5"

const (
	MaxBodyMemory   = maxBodyMemory
	MaxDocumentSize = maxDocumentSize
	MaxTails        = maxTails
)

var CheckRules = checkRules

func (s *Server) Routes() chi.Routes { return s.router }
