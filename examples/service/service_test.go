package main

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/capqtest"
	"github.com/capq-go/capq/claim"
)

// inProcess runs a test on a service in virtual time.
func inProcess(t *testing.T, test func(*testing.T, *service, *capqtest.Emulator)) {
	synctest.Test(t, func(t *testing.T) {
		e := capqtest.New()
		c, err := capq.NewClient(t.Context(), capq.Config{Project: "demo", Zone: "us-east5-b"}, e.Options()...)
		if err != nil {
			t.Fatal(err)
		}
		test(t, &service{client: c, jobs: claim.Memory(), claims: claim.Memory()}, e)
		if err := c.Close(); err != nil {
			t.Error(err)
		}
	})
}

func TestAnswers(t *testing.T) {
	inProcess(t, func(t *testing.T, s *service, _ *capqtest.Emulator) {
		for _, step := range []struct {
			method, path string
			want         int
		}{
			{"GET", "job", http.StatusNotFound},
			{"DELETE", "job", http.StatusNotFound},
			{"PUT", "job", http.StatusBadRequest},
			{"PUT", "job?accelerator=" + deleted, http.StatusBadRequest},
			{"PUT", "%20job?accelerator=v6e-8", http.StatusBadRequest},
			{"PUT", "job?accelerator=v6e-8", http.StatusOK},
			{"PUT", "job?accelerator=v6e-8", http.StatusOK},
			{"PUT", "job?accelerator=v6e-4", http.StatusConflict},
			{"GET", "job", http.StatusOK},
			{"DELETE", "job", http.StatusOK},
			{"DELETE", "job", http.StatusOK},
			{"GET", "job", http.StatusNotFound},
			{"PUT", "job?accelerator=v6e-8", http.StatusConflict},
		} {
			reply := httptest.NewRecorder()
			s.handler().ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), step.method, "/jobs/"+step.path, nil))
			if reply.Code != step.want {
				t.Errorf("%+v: got %d %s", step, reply.Code, reply.Body)
			}
		}
	})
}

// A slowStore takes a minute to deliver what it has loaded.
type slowStore struct{ claim.Store }

func (s slowStore) Load(ctx context.Context, name string) ([]byte, string, error) {
	defer time.Sleep(time.Minute)
	return s.Store.Load(ctx, name)
}

func TestASlowProcessDoesNotBringADeletedJobBack(t *testing.T) {
	inProcess(t, func(t *testing.T, s *service, e *capqtest.Emulator) {
		if err := s.add(t.Context(), "job", "v6e-8"); err != nil {
			t.Fatal(err)
		}
		slow := &service{client: s.client, jobs: slowStore{s.jobs}, claims: s.claims}
		ctx, stop := context.WithCancel(t.Context())
		go slow.driveAll(ctx)
		synctest.Wait()
		if err := s.remove(ctx, "job"); err != nil {
			t.Fatal(err)
		}
		time.Sleep(10 * time.Minute)
		if record, _, err := s.claims.Load(ctx, "job"); err != nil || record != nil || len(e.History()) > 0 {
			t.Errorf("the job came back: %s %v %v", record, e.History(), err)
		}
		stop()
		time.Sleep(time.Second) // driveAll notices
	})
}

// Only a process that knows a job's candidates can queue for it.
func TestANewProcessQueuesForItsJobsUnasked(t *testing.T) {
	inProcess(t, func(t *testing.T, old *service, e *capqtest.Emulator) {
		if err := old.add(t.Context(), "job", "v6e-8"); err != nil {
			t.Fatal(err)
		}
		restarted := &service{client: old.client, jobs: old.jobs, claims: old.claims}
		ctx, stop := context.WithTimeout(t.Context(), time.Minute)
		defer stop()
		restarted.driveAll(ctx)
		if len(e.Billing()) != 1 {
			t.Error("want one machine:", e.History())
		}
	})
}
