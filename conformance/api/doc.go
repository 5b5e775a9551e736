// Package api holds the public API to its promises, from where a user stands: no program outside the module gets a
// task.Verified for content that wasn't sealed, the five core packages stay small, and the first release's documented
// programs compile unchanged. It has only tests.
package api
