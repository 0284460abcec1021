package node

import (
	"slices"
	"sync"
	"testing"
)

func TestLaneRunsWhatWaitsInOrderBeforeItCloses(t *testing.T) {
	l := newLane()
	var workers sync.WaitGroup
	var ran, want []int
	for i := range 1000 {
		if i == 10 { // The jobs of a replay come before there are workers.
			for range laneWorkers {
				workers.Go(l.work)
			}
		}
		want = append(want, i)
		l.add(func() func() {
			ran = append(ran, i)
			return func() {}
		})
	}
	l.close()
	workers.Wait()
	if !slices.Equal(ran, want) {
		t.Errorf("the jobs ran as %v", ran)
	}
}

func TestLaneStartsTheNextJobBesideWhatFollowsTheLast(t *testing.T) {
	l, secondRan := newLane(), make(chan struct{})
	l.add(func() func() { return func() { <-secondRan } })
	l.add(func() func() {
		close(secondRan)
		return func() {}
	})
	l.close()
	var workers sync.WaitGroup
	for range laneWorkers {
		workers.Go(l.work)
	}
	workers.Wait() // It hangs if the second job waits for all of the first.
}

func TestLaneThatIsReservedHoldsLaterJobsBack(t *testing.T) {
	l := newLane()
	var workers sync.WaitGroup
	for range laneWorkers {
		workers.Go(l.work)
	}
	var ran []int
	job := func(i int) func() func() {
		return func() func() {
			ran = append(ran, i)
			return func() {}
		}
	}
	run := l.reserve(job(1))
	l.add(job(2))
	if second := l.reserve(job(3)); second != nil {
		t.Error("the lane was reserved twice at once")
	}
	l.close()
	run()
	workers.Wait()
	if !slices.Equal(ran, []int{1, 2, 3}) {
		t.Errorf("the jobs ran as %v", ran)
	}
}
