// Package attempt makes the attempts of one request, in go-retryablehttp's loop. To
// package retry's rules it adds an agent's retry budget, and the rule that a send
// that may have arrived is never repeated. Of this module it imports retry and wire.
package attempt
