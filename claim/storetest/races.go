package storetest

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/capq-go/capq/claim"
)

const racers = 6

// checkOneWinner races creates, then updates, then updates against deletes.
func checkOneWinner(s subject) {
	for round := range 5 {
		name := fmt.Sprint("job-", round)
		version := race(s, name, "", 0)
		version = race(s, name, version, 0)
		race(s, name, version, racers/2)
	}
}

// race swaps from one version in several goroutines, the first few of which
// delete. It returns the winner's version.
func race(s subject, name, version string, deleters int) string {
	var attempts [racers]struct {
		record  []byte
		version string
		err     error
	}
	start := make(chan struct{})
	var running sync.WaitGroup
	for i := range attempts {
		attempt := &attempts[i]
		if i >= deleters {
			attempt.record = fmt.Append(nil, "racer ", i)
		}
		running.Go(func() {
			<-start
			attempt.version, attempt.err = s.store.Swap(s.Context(), name, version, attempt.record)
		})
	}
	close(start)
	running.Wait()

	var winners []int
	for i, attempt := range attempts {
		if attempt.err == nil {
			winners = append(winners, i)
		} else if !errors.Is(attempt.err, claim.ErrConflict) {
			s.Fatalf("a Swap that lost a race returned %v, want claim.ErrConflict", attempt.err)
		}
	}
	if len(winners) != 1 {
		s.Fatalf("%d of %d Swaps from version %q succeeded, want 1", len(winners), racers, version)
	}
	winner := attempts[winners[0]]
	s.wantRecord(name, winner.version, winner.record)
	return winner.version
}

// checkNoLostUpdate fails if Load can pair one write's bytes with another's version.
func checkNoLostUpdate(s subject) {
	const each = 5
	s.swap("counter", "", []byte("0"))
	var group errgroup.Group
	for range racers {
		group.Go(func() error { return count(s.Context(), s.store, each) })
	}
	err := group.Wait()
	if err != nil {
		s.Fatal(err)
	}
	record, _, err := s.store.Load(s.Context(), "counter")
	if err != nil || string(record) != strconv.Itoa(racers*each) {
		s.Fatalf("after %d increments, Load returned %q and error %v", racers*each, record, err)
	}
}

// count adds one to the counter, so many times.
func count(ctx context.Context, store claim.Store, times int) error {
	// Each conflict stands for a success of another racer, which bounds them.
	for range racers * times {
		record, version, err := store.Load(ctx, "counter")
		if err != nil {
			return err
		}
		value, err := strconv.Atoi(string(record))
		if err != nil {
			return fmt.Errorf("loaded a record that nobody wrote: %w", err)
		}
		_, err = store.Swap(ctx, "counter", version, []byte(strconv.Itoa(value+1)))
		if errors.Is(err, claim.ErrConflict) {
			continue
		}
		times--
		if err != nil || times == 0 {
			return err
		}
	}
	return errors.New("there were more conflicts than other writes, so Load returns old versions")
}
