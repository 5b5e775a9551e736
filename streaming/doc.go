// Package streaming is what a caller sees of a task on its way: its events, the
// [Checkpoint] from which another process goes on with it, and the [Receiver]
// that agents push to.
//
// Nothing here is believed of an agent: content before a [Result] says that it is
// unverified, a checkpoint can't say that a task completed, and a notification
// only prompts a read. The package imports task, trust and the wire format.
package streaming
