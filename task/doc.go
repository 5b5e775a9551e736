// Package task is a task's states and its outcomes, and what its answer is.
//
// An agent's "completed" is a claim: it moves a task to [StateUnjudged], and
// only the gate moves it on, to [StateCompleted] or to [StateFailed]. A
// [Completed] can't be made any other way, or changed. The agent decides every
// other transition, and a terminal state absorbs whatever follows.
//
// The package does no I/O. It imports trust and the gate's result.
package task
