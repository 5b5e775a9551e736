// Package follow is the one driver of package machine: it performs a task's
// actions, and decides nothing. The library, the command, the a2a-go adapter and
// the Temporal module all follow tasks through it. Its [Ledger] is what the
// handles of one client know of each other's tasks.
//
// It imports machine, streaming, task, the gate and the wire format, and never client.
package follow
