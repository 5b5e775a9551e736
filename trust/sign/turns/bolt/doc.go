// Package bolt is the store of turns in a bbolt file, which belongs to one process and,
// during a restart, to its successor too.
//
// Swaps that wait together share a commit. The file is kept longer than its records need,
// so that new work is turned away while there is still room to record what is running.
package bolt
