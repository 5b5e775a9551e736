// Package jobs keeps the records of durable runs in a folder. Give a [Folder] to client.Job.
//
// It imports nothing else of this module, and never reads a record.
package jobs
