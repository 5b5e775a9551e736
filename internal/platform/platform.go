// Package platform is what is known of the services that host agents: how each routes a
// conversation, and what its own errors mean. Of this module it imports only lazy.
package platform

import (
	"net/http"
	"regexp"
	"slices"

	"github.com/a2agate/a2agate/internal/lazy"
)

// platform is one hosting service.
type platform struct {
	// path matches the path of its agents' URLs. Their hosts differ by region, partition and private endpoint.
	path func() *regexp.Regexp
	// sessionHeader names the instance that holds a conversation's tasks, in a request and in its response.
	sessionHeader string
	// codes are JSON-RPC codes of its own, by which its errors are known behind a gateway.
	codes  []int
	faults []fault
}

type fault struct {
	status  int
	message string // empty for any
	Meaning
}

// Meaning is what an error says that its HTTP status doesn't.
type Meaning struct {
	// Transient says that the same request may succeed later.
	Transient bool
	// MayHaveRun says that the request may have reached the agent.
	MayHaveRun bool
}

var platforms = []platform{
	// Amazon Bedrock AgentCore Runtime. Sources: runtime-a2a-protocol-contract.html and runtime-sessions.html under
	// https://docs.aws.amazon.com/bedrock-agentcore/latest/devguide/, and the API's InternalServerException.
	{
		path:          lazy.Regexp(`^/runtimes/.+/invocations/?$`),
		sessionHeader: "X-Amzn-Bedrock-Agentcore-Runtime-Session-Id",
		codes:         []int{-32051, -32052, -32053, -32054, -32055},
		faults: []fault{
			// The session is starting or stopping. Another conflict has the same status and code.
			{http.StatusConflict, "Session operation in progress, please retry", Meaning{Transient: true}},
			// The agent's container answered with an error.
			{http.StatusFailedDependency, "", Meaning{MayHaveRun: true}},
			{http.StatusInternalServerError, "", Meaning{Transient: true, MayHaveRun: true}},
		},
	},
}

// Explain returns the meaning of an error response to a request for path. It is zero unless a platform gives it one.
func Explain(path string, status, code int, message string) Meaning {
	for _, p := range platforms {
		if !slices.Contains(p.codes, code) && !p.path().MatchString(path) {
			continue
		}
		for _, f := range p.faults {
			if f.status == status && (f.message == "" || f.message == message) {
				return f.Meaning
			}
		}
	}
	return Meaning{}
}
