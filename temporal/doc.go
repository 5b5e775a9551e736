// Package temporal runs A2A tasks from Temporal workflows.
//
// A worker calls [Register]. A workflow then calls [Run] or, for a task that may
// ask questions, [Start], [Await] and [Answer]. Each is one activity, which
// stores its checkpoint with the Temporal server before it sends anything, so
// that a later attempt resumes the task and never starts it again. A failed task,
// a refusal and an unknown delivery are non-retryable errors.
//
// Workflows know agents by name. URLs, credentials and the policy stay in the worker.
//
// This is a module of its own, so that the SDK's other users don't depend on
// Temporal. It imports Temporal's SDK, and only public packages of the main module.
// docs/temporal.md is its manual.
package temporal
