package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/tpu"
)

// word is what a job's name and accelerator must be, as they make a file name.
var word = regexp.MustCompile(`^[a-z][-a-z0-9]{0,62}$`)

// A service keeps each job as an empty file NAME.ACCELERATOR, which cannot be half written.
type service struct {
	client *capq.Client
	dir    string

	mu   sync.Mutex
	jobs map[string]*job
}

type job struct {
	accelerator string
	state       atomic.Pointer[string]
	cancel      context.CancelFunc
	done        chan struct{}
}

func (s *service) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("PUT /jobs/{name}", s.put)
	mux.HandleFunc("GET /jobs/{name}", s.withJob(func(w http.ResponseWriter, _ *http.Request, j *job) {
		_, _ = fmt.Fprintln(w, *j.state.Load())
	}))
	mux.HandleFunc("DELETE /jobs/{name}", s.withJob(s.remove))
	return mux
}

func (s *service) resume() error {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	files, err := os.ReadDir(s.dir)
	for _, f := range files {
		if name, accelerator, _ := strings.Cut(f.Name(), "."); word.MatchString(name) && word.MatchString(accelerator) {
			s.start(name, accelerator)
		}
	}
	return err
}

func (s *service) start(name, accelerator string) {
	ctx, cancel := context.WithCancel(context.Background())
	j := &job{accelerator: accelerator, cancel: cancel, done: make(chan struct{})}
	j.state.Store(new("starting"))
	s.jobs[name] = j
	go func() {
		defer close(j.done)
		if err := s.follow(ctx, name, j); err != nil {
			j.state.Store(new(err.Error()))
		}
	}()
}

func (s *service) follow(ctx context.Context, name string, j *job) error {
	// Not cancelled with the job, so that a DELETE never overtakes the create.
	qr, err := tpu.Ensure(context.WithoutCancel(ctx), s.client, tpu.CreateArgs{Name: name, AcceleratorType: j.accelerator})
	if err != nil {
		return err
	}
	for qr, err := range tpu.Watch(ctx, s.client, qr.Ref) {
		if err != nil {
			return err
		}
		j.state.Store(new(qr.Status.String()))
	}
	return nil
}

// stop ends the watches. Closing the client ends any create.
func (s *service) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, j := range s.jobs {
		j.cancel()
	}
}

func (s *service) file(name, accelerator string) string {
	return filepath.Join(s.dir, name+"."+accelerator)
}

func (s *service) put(w http.ResponseWriter, r *http.Request) {
	name, accelerator := r.PathValue("name"), r.FormValue("accelerator")
	s.mu.Lock()
	defer s.mu.Unlock()
	switch j := s.jobs[name]; {
	case !word.MatchString(name) || !word.MatchString(accelerator):
		http.Error(w, "the name and ?accelerator= must match "+word.String(), http.StatusBadRequest)
	case j != nil && j.accelerator != accelerator:
		http.Error(w, "that job has another accelerator", http.StatusConflict)
	case j == nil:
		if err := os.WriteFile(s.file(name, accelerator), nil, 0o600); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		s.start(name, accelerator)
		w.WriteHeader(http.StatusAccepted)
	}
}

func (s *service) withJob(handle func(http.ResponseWriter, *http.Request, *job)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		j := s.jobs[r.PathValue("name")]
		s.mu.Unlock()
		if j == nil {
			http.NotFound(w, r)
			return
		}
		handle(w, r, j)
	}
}

// remove forgets a job only once its TPU is gone.
func (s *service) remove(w http.ResponseWriter, r *http.Request, j *job) {
	name := r.PathValue("name")
	j.cancel()
	<-j.done
	err := tpu.Delete(r.Context(), s.client, tpu.Ref{Name: name}, capq.DestroyMachines())
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil && s.jobs[name] == j {
		err = os.Remove(s.file(name, j.accelerator))
	}
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	if s.jobs[name] == j {
		delete(s.jobs, name)
	}
	w.WriteHeader(http.StatusNoContent)
}
