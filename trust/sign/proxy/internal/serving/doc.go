// Package serving is the proxy's HTTP server. It bounds connections, ends the calls of
// clients that stall, and stops without racing a request. It knows nothing of A2A.
package serving
