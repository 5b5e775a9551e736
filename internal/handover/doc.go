// Package handover passes a listening socket from a process to the one that replaces it.
//
// Both then hold one socket, with one queue, so no connection is refused or reset. They
// meet at a Unix socket that is named for the user, the address and what is served, so
// only the same service can follow. Outside Linux and macOS, a port is only listened on.
//
// The holder sends its sockets to whoever connects. That one writes a byte when it is
// ready to serve, and begins when the connection ends: the holder has let go, or has died.
package handover
