// Package mcp offers a policy's agents to a model as MCP tools, with the gate in front of them.
//
// It decides what a model is told: a result with how far it was verified, a code in place of anything
// that was refused, and a handle for a task that outlasts its call. Each task is a [client.Job], so
// a handle outlasts the process too. It imports client, client/jobs and the official MCP Go SDK,
// which a program that doesn't import this package doesn't link.
package mcp
