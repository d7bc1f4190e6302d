package main

import (
	"encoding/json"
	"errors"
	"net/http"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/claim"
)

func (s *service) handler() http.Handler {
	mux := http.NewServeMux()
	handle := func(method string, serve func(w http.ResponseWriter, r *http.Request, name string) error) {
		mux.HandleFunc(method+" /jobs/{name}", func(w http.ResponseWriter, r *http.Request) {
			name := r.PathValue("name")
			err := claim.CheckName(name)
			if err == nil {
				err = serve(w, r, name)
			}
			if err != nil {
				http.Error(w, err.Error(), statusOf(err))
			}
		})
	}
	handle("PUT", func(_ http.ResponseWriter, r *http.Request, name string) error {
		return s.add(r.Context(), name, r.FormValue("accelerator"))
	})
	handle("DELETE", func(_ http.ResponseWriter, r *http.Request, name string) error {
		return s.remove(r.Context(), name)
	})
	handle("GET", func(w http.ResponseWriter, r *http.Request, name string) error {
		state, err := s.state(r.Context(), name)
		if err != nil {
			return err
		}
		w.Header().Set("Content-Type", "application/json")
		return json.NewEncoder(w).Encode(state)
	})
	return mux
}

func statusOf(err error) int {
	switch {
	case errors.Is(err, capq.ErrInvalid):
		return http.StatusBadRequest
	case errors.Is(err, capq.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, errTaken):
		return http.StatusConflict
	}
	return http.StatusInternalServerError
}
