package main

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/capq-go/capq/internal/anykind"
)

func liveHeap() float64 {
	runtime.GC()
	runtime.GC() // the first only moves pooled buffers aside
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// footprint returns the heap that each of n waits holds, and what a client still does after them.
func footprint(t *testing.T, n int, kinds []*anykind.Kind) (bytes float64, goroutines, requests int) {
	synctest.Test(t, func(t *testing.T) {
		e := newEmulator()
		jobs, m := populate(t.Context(), e, fleet(n, kinds)(0)), newMeter(e)
		idle := runtime.NumGoroutine()
		c := newClient(m)
		ctx, cancel := context.WithCancel(t.Context())
		start := make(chan struct{})
		var all sync.WaitGroup
		for _, j := range jobs {
			all.Go(func() {
				<-start
				_, _ = j.kind.Wait(ctx, c, j.Request) // it is cancelled below
			})
		}
		synctest.Wait()
		before := liveHeap()
		close(start)
		time.Sleep(time.Minute)
		bytes = (liveHeap() - before) / float64(n)
		cancel()
		all.Wait()
		synctest.Wait()
		requests = -m.requests
		time.Sleep(time.Hour)
		goroutines, requests = max(runtime.NumGoroutine()-idle, 0), requests+m.requests
		check(c.Close())
	})
	return bytes, goroutines, requests
}

// scale counts the emulator's share of heap and time as capq's.
func scale(t *testing.T) {
	header("10,000 waits", "Requests, lag, bytes", "Heap each", "Real time, over that of 1,000", "Afterwards: goroutines, requests")
	for _, k := range [][]*anykind.Kind{resize, queued, tpus} {
		timed := func(n int) (score, float64) {
			runtime.GC()
			start := time.Now()
			return contest(t, 1, fleet(n, k), blocking), time.Since(start).Seconds()
		}
		_, small := timed(1000)
		s, large := timed(10_000)
		heap, goroutines, requests := footprint(t, 10_000, k)
		row(titles[k[0].Name], s.String(), fmt.Sprintf("%.1f KiB", heap/1024)+missed(heap >= 4096, "4 KiB"),
			fmt.Sprintf("%.1f s, %.1fx", large, large/small)+missed(large/small > 10, "10x"), fmt.Sprintf("%d, %d", goroutines, requests))
	}
}
