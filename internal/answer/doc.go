// Package answer is the one account of what an agent's answer is: which parts of a
// result or a message, and what text they add up to. It never drops a part of the
// answer that it isn't sure of: where it can't tell, it keeps both.
//
// answer.go reads a finished result, and heard.go gathers an answer that came as
// messages. question.go finds a question, and asked.go knows it again in later turns.
// What is known of any one framework is in frameworks.go. The package does
// no I/O, and imports only a2a-go's types, digest, jsonval, lazy and limit.
package answer
