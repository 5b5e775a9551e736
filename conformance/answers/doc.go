// Package answers holds only tests: that an unsigned agent's answer comes out whole and once, wherever its framework puts it.
// A case is data, and is played streamed, polled and blocking, through the library and through the command.
package answers
