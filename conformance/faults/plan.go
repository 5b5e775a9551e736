package faults

import (
	"math/rand/v2"
	"net/http"
	"sync"
	"time"
)

// Kind is what goes wrong.
type Kind string

// The kinds. The zero Kind is no fault.
const (
	// Reset aborts the request: its connection in HTTP/1, its stream in HTTP/2.
	Reset Kind = "reset"
	// Sever resets the connection, and so every HTTP/2 stream that shares it.
	Sever Kind = "sever"
	// Stall sends nothing more until the client gives up.
	Stall Kind = "stall"
	// Truncate ends a stream early but in good order, and any other body short
	// of its declared length.
	Truncate Kind = "truncate"
	// Delay waits, and then goes on.
	Delay Kind = "delay"
	// Status answers in the agent's place, as a gateway does.
	Status Kind = "status"
	// Late fails the request for its client, with Fault.Code or else a reset, and
	// delivers it afterwards. It strikes only BeforeAgent.
	Late Kind = "late"
	// Double passes the request on, and delivers a copy too, whose answer nobody
	// gets. It strikes only BeforeAgent.
	Double Kind = "double"
)

// Point is when a fault strikes.
type Point string

// The points.
const (
	// BeforeAgent strikes before the agent has the request.
	BeforeAgent Point = "before the agent"
	// AfterAgent strikes once the agent has begun to answer, and the client has
	// heard nothing.
	AfterAgent Point = "after the agent"
	// InBody strikes once the client has Fault.Offset bytes of the body.
	InBody Point = "in the body"
)

// Fault is what happens to one request. The zero value passes it on untouched.
type Fault struct {
	Kind Kind
	At   Point
	// Offset is for InBody. A stream that is shorter meets the fault in place of
	// its end. In any other body, the offset wraps round.
	Offset int
	// Wait is for Delay, and is how long Late and Double hold their request.
	Wait time.Duration
	// Release, if there is one, holds that request further, until it is closed.
	Release <-chan struct{}
	// Code and RetryAfter are for Status, which can't strike InBody.
	Code       int
	RetryAfter string
}

// Plan chooses a request's fault, and must not read its body. It is called from
// many goroutines.
type Plan func(*http.Request) Fault

// Random returns a plan that breaks the given share of requests. The seed fixes
// the sequence of faults, which requests take in the order of their arrival.
//
// A 429, or a 503 with Retry-After, promises that no work began, so those come
// only before the agent has the request. [Late] and [Double] make an agent without
// keys run a message unasked, so they come only if they are named in also.
func Random(seed uint64, share float64, also ...Kind) Plan {
	kinds := append([]Kind{Reset, Stall, Truncate, Delay, Status}, also...)
	var mu sync.Mutex
	r := rand.New(rand.NewPCG(seed, 0))
	return func(*http.Request) Fault {
		mu.Lock()
		defer mu.Unlock()
		if r.Float64() >= share {
			return Fault{}
		}
		return draw(r, kinds)
	}
}

func draw(r *rand.Rand, kinds []Kind) Fault {
	f := Fault{
		Kind:   pick(r, kinds...),
		At:     pick(r, BeforeAgent, AfterAgent, InBody, InBody),
		Offset: r.IntN(2048) >> r.IntN(3),
	}
	switch f.Kind {
	case Reset:
		if r.IntN(20) == 0 { // rare, since it breaks many requests at once
			f.Kind = Sever
		}
	case Truncate:
		f.At = InBody
	case Delay:
		f.Wait = time.Duration(1+r.IntN(50)) * time.Millisecond
	case Late, Double:
		// Some race the next attempt, and some come turns later.
		f.At, f.Wait = BeforeAgent, time.Duration(r.IntN(1000)>>r.IntN(10))*time.Millisecond
		if f.Kind == Late {
			f.Code = pick(r, 0, http.StatusBadGateway, http.StatusGatewayTimeout)
		}
	case Status:
		f.At = pick(r, BeforeAgent, AfterAgent)
		f.Code = pick(r, http.StatusInternalServerError, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout)
		if f.At == BeforeAgent && r.IntN(2) == 0 {
			f.Code, f.RetryAfter = pick(r, http.StatusTooManyRequests, http.StatusServiceUnavailable), "0"
		}
	}
	return f
}

func pick[T any](r *rand.Rand, among ...T) T { return among[r.IntN(len(among))] }
