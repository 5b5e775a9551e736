// Command a2agate calls A2A agents from a shell, and believes of them only what
// verifies. It also writes trust policies, checks receipts, and makes an agent
// sign.
//
// Its commands, flags, output and exit codes follow the A2A project's CLI
// specification; docs/cli.md is the manual. It decides nothing about trust: every
// verdict comes from the public packages. It imports internal packages only to
// read and write JSON, PEM and URLs as they do, and to read what their errors say.
package main
