// Package proxy is a signing reverse proxy for an unmodified A2A agent, in any
// language, which is its upstream. It passes on the bytes of each call and of its
// answer, with a seal added, and translates only for a caller whose binding or
// version the upstream lacks.
//
// It decides when a result may be sealed: only if the upstream produced it, the
// proxy holds all of it, and the proxy forwarded every request of its task.
// Package sign decides what a seal covers. The proxy holds no credential of its
// own and tries no send again: both are left to the caller.
//
// A call goes through routes.go, request.go and operations.go. exchange.go brings the
// upstream's events as items, sealing.go edits them, and output.go writes them.
//
// It imports sign, turns/bolt, retry and the internal packages, and never package client.
package proxy
