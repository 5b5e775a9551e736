// Package proxy is a signing reverse proxy for an unmodified A2A agent, in any
// language. It offers A2A 1.0 over JSON-RPC and REST, and speaks 1.0 or 0.3 to
// the agent behind it, its upstream.
//
// It decides when a result may be sealed: only if the upstream produced it, the
// proxy holds all of it, and the proxy forwarded every request of its task.
// Package sign decides what a seal covers. The proxy holds no credential of its
// own and tries nothing again: both are left to the caller.
//
// It imports sign, turns/bolt, retry, the internal packages and a2asrv, and never
// package client.
package proxy
