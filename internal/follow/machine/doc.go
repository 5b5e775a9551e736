// Package machine decides everything about one task: when to send, subscribe,
// poll, read the finished copy, judge, ask and give up.
//
// [Machine.Step] takes what was last observed and returns the next action. It has
// no I/O, clock, lock, goroutine or randomness, so the same observations always
// give the same actions. Package follow performs them, and the simulator in this
// package's tests plays them against a model agent.
//
// Read machine.go first. Then send.go has a message's way out, repeat.go what
// follows a lost answer, follow.go the wait for the end, stream.go and copy.go the
// two kinds of news, reply.go whether a reply arrived, and question.go sealed questions.
package machine
