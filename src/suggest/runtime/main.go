//go:build go1.27

// Package m4gs makes the calls that mutate4go's search for tests asks for, and reports what came of each.
//
// It is compiled as part of the module under test. The build line above frees it from that module's go line.
// It chooses no call: src/suggest/evaluator.rs writes the requests and reads the replies.
package m4gs

import (
	"encoding/json"
	"os"
	"sync/atomic"
	"time"
)

// The states of a slot in the instrumented build's runtime. An armed slot turns itself off when it is reached.
const (
	off = iota
	armed
	live
)

// A case that the watchdog sees this many times in a row is stuck in code that has no probes.
const (
	watchdogTick = 20 * time.Millisecond
	mostTicks    = 25
)

// What it costs to run a case once more and to list one fact, counted as blocks entered. The search's budget is a
// count and not a time, so that it ends at the same case on any machine.
const (
	stepsPerRun  = 500
	stepsPerFact = 60
)

// A mutant is known by its slots.
type mutant struct {
	Reach int
	// Change is the slot that tells whether the edit would change a value. It equals Reach if nothing measures that.
	Change int
}

type request struct {
	// Task is "describe", "record", "evaluate", "observe" or "compare".
	Task    string
	Replies string
	Probes  int
	Mutants []mutant
	// Seen lists the features that earlier processes reported.
	Seen []int
	// Watched lists the comparisons whose closest operands are always wanted.
	Watched []int
	Cases   []struct {
		Call string
		// Mutants are indexes into the request's.
		Mutants []int
		// Internal cases have features of their own.
		Internal bool
		// Original is what "observe" gave for this call in the binary without the edit.
		Original observed
	}
}

type reply struct {
	Invalid  bool       `json:"invalid,omitzero"`
	Steps    int        `json:"steps"`
	Path     uint64     `json:"path"`
	Features []int      `json:"features,omitempty"`
	Operands []operands `json:"operands,omitempty"`
	Effects  []effect   `json:"effects,omitempty"`
	Observed *observed  `json:"observed,omitempty"`
}

// An effect is what became of a mutant that a case reached.
type effect struct {
	Mutant     int         `json:"mutant"`
	Progress   string      `json:"progress"`
	Difference *difference `json:"difference,omitempty"`
}

var (
	slots   []uint8
	probing *bool
	replies *os.File
	// finished counts the cases that have been answered.
	finished atomic.Int64
)

func must[T any](value T, err error) T {
	if err != nil {
		panic("mutate4go: " + err.Error())
	}
	return value
}

// send does not buffer, so that a crash loses no reply but that of the case which caused it.
func send(message any) {
	must(replies.Write(append(must(json.Marshal(message)), '\n')))
}

// Main serves the request that the environment names. It returns only if the package's tests are to run.
//
// switches and isProbing are S and Probing of the instrumented build's runtime. Each of entries is a function, a
// pointer to a variable, or nil.
func Main(ownPackage string, switches []uint8, isProbing *bool, entries []any) {
	path := os.Getenv("MUTATE4GO_SUGGEST")
	if path == "" {
		return
	}
	// A test may start this binary again.
	os.Unsetenv("MUTATE4GO_SUGGEST")
	var asked request
	must(0, json.Unmarshal(must(os.ReadFile(path)), &asked))
	replies = must(os.Create(asked.Replies))
	slots, probing = switches, isProbing
	register(ownPackage, entries)
	switch asked.Task {
	case "describe":
		send(describe())
	case "record":
		startRecording()
		return
	default:
		answerCases(&asked)
	}
	os.Exit(0)
}

func answerCases(asked *request) {
	for _, each := range asked.Mutants {
		slots[each.Reach], slots[each.Change] = off, off
	}
	startProbes(asked.Probes, asked.Seen, asked.Watched)
	go watch()
	for _, each := range asked.Cases {
		switch call := parse(each.Call); asked.Task {
		case "evaluate":
			isInternal = each.Internal
			send(evaluate(call, each.Mutants, asked.Mutants))
		case "observe":
			original := run(call)
			send(reply{Invalid: !original.isWorthPinning(), Steps: original.steps, Observed: original.observe()})
		case "compare":
			mutated := run(call)
			found := effect{each.Mutants[0], "changed", compare(&each.Original, mutated.observe())}
			send(reply{Steps: mutated.steps, Effects: []effect{found}})
		}
		finished.Add(1)
	}
}

// watch ends the process when a case is stuck. A process that waits for a core loses ticks, and so gets more time.
func watch() {
	last, ticks := int64(-1), 0
	for range time.Tick(watchdogTick) {
		if now := finished.Load(); now != last {
			last, ticks = now, 0
		} else if ticks++; ticks == mostTicks {
			os.Exit(3)
		}
	}
}

// evaluate makes a call on the original code, and again with each of the chosen mutants whose edit changed a value.
func evaluate(call *value, chosen []int, mutants []mutant) reply {
	for _, index := range chosen {
		slots[mutants[index].Reach], slots[mutants[index].Change] = armed, armed
	}
	*probing = true
	beginCollecting()
	original := run(call)
	isValid := original.isWorthPinning()
	answer := reply{Invalid: !isValid, Steps: original.steps, Path: pathHash()}
	answer.Features, answer.Operands = endCollecting(isValid)
	*probing = false
	for _, index := range chosen {
		each := mutants[index]
		if isValid && slots[each.Change] == off {
			answer.Effects = append(answer.Effects, effect{Mutant: index, Progress: "changed"})
		} else if isValid && slots[each.Reach] == off {
			answer.Effects = append(answer.Effects, effect{Mutant: index, Progress: "reached"})
		}
		slots[each.Reach], slots[each.Change] = off, off
	}
	for at := range answer.Effects {
		if found := &answer.Effects[at]; found.Progress == "changed" {
			answer.Steps += tryMutant(call, original, mutants[found.Mutant], found)
		}
	}
	return answer
}

// tryMutant fills in what the mutant does to the call, and returns the number of steps that this took.
func tryMutant(call *value, original *outcome, which mutant, found *effect) int {
	before := original.observe()
	slots[which.Reach] = live
	mutated := run(call)
	after := mutated.observe()
	slots[which.Reach] = off
	if mutated.steps != original.steps {
		found.Progress = "diverged"
	}
	// A difference may come from the order of a map, or from state that the first call left behind.
	if differs := compare(before, after); differs != nil && compare(before, run(call).observe()) == nil {
		found.Difference = differs
	}
	return mutated.steps + stepsPerRun + stepsPerFact*len(after.Facts)
}
