package main

import (
	"fmt"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/trust"
)

// promises is what a card says that its agent does for a conversation.
type promises struct {
	// KeyWindow is for how many seconds the agent keeps a message's key, or zero.
	KeyWindow       int  `json:"keyWindowSeconds"`
	SealedQuestions bool `json:"sealedQuestions"`
}

func promisesOf(capabilities a2a.AgentCapabilities) *promises {
	p := &promises{KeyWindow: int(profile.OnceOf(capabilities.Extensions).Window / time.Second)}
	for _, e := range capabilities.Extensions {
		p.SealedQuestions = p.SealedQuestions || e.URI == profile.ExtensionURI && e.Params["questions"] == profile.SealedQuestions
	}
	return p
}

func (p *promises) render(w *textWriter, level trust.Assurance) {
	if p.KeyWindow > 0 {
		w.field("Message keys", fmt.Sprintf("kept for %v", time.Duration(p.KeyWindow)*time.Second))
	} else {
		w.field("Message keys", "not kept, so a message whose answer is lost is not sent again")
	}
	switch {
	case !p.SealedQuestions:
		w.field("Questions", "not sealed")
	case level == trust.VerifyArtifacts:
		w.field("Questions", "sealed")
	default:
		w.field("Questions", "sealed, but not checked at the "+string(level)+" level")
	}
}
