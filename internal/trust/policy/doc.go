// Package policy decides which entry covers a URL, which is step 1 of admission,
// and where that entry lets card keys, interfaces and credentials be. It does no
// I/O, and imports only chain, check, agentcard, digest, option, origin and profile.
package policy
