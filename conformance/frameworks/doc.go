// Package frameworks holds the tests that run a2agate against real agent
// frameworks: Google ADK, Strands Agents, the official JS SDK 0.3 and fasta2a. Each
// is served by its own A2A code, on loopback, with a fake model and no telemetry,
// and exits if it tries to make a connection.
//
// A request's text chooses what the model does, where the framework can:
//
//	plain      answers at once
//	stream     answers a token at a time
//	statuses   does so in status messages, with no artifact
//	tool       calls a tool, and then answers
//	ask        asks which pier, and answers the reply "North"
//
// For any other text it throws. Conversations of other shapes are played on the JS SDK and on
// a2a-go by an executor that each message tells what to send.
//
// Install the frameworks from this folder:
//
//	npm ci --prefix node
//	micromamba create --yes --prefix ./python/.conda --override-channels --channel conda-forge --file python/packages.txt
//
// Without them the tests skip, or fail if the environment has A2AGATE_REQUIRE_PEERS=1.
package frameworks
