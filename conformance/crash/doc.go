// Package crash is the evidence that checkpoints survive a crash. It has only tests.
//
// They kill a real orchestrator process at each point of a multi-turn task and
// resume in another, try what an edited checkpoint can do, and pin version 1 of
// the format with golden files. docs/evidence/conformance.md has the results.
package crash
