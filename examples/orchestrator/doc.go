// Orchestrator delegates research to one vendor's agent and a synthesis of it to
// another's, and verifies every result.
//
// With no flags it starts both vendors on loopback, runs the job, checks its
// receipts offline, and shows forged results and relayed cards being refused, and
// a doubled approval running once:
//
//	go run ./examples/orchestrator
//
// With a policy it runs the same job on agents of your own, which must sign:
//
//	go run ./examples/orchestrator -policy trust.yaml -research URL -synthesis URL "a question" "another"
//
// It leaves no file behind, unless -receipts names a folder for the receipts.
//
// The file to copy is orchestrator.go, with receipts.go if you keep receipts.
// The files named demo, and package vendors, only stage the demonstration.
package main
